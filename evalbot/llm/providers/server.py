"""What providers over HTTP share: the time-out, settings that a model does not take, and what a status means."""

import asyncio
import base64
import json
import math
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from evalbot.errors import Unmeasured
from evalbot.files.attachments import Attachment, content_of, parts_of
from evalbot.llm.base import Prompt, PromptTurn
from evalbot.llm.providers import causes
from evalbot.llm.providers.access import WORKSPACE_VARIABLE, Access
from evalbot.llm.providers.base import Completion, Embeddings, Failure, FailureKind
from evalbot.llm.spec import ModelSpec
from evalbot.llm.tokens import likely_tokens
from evalbot.llm.usage import read_tokens
from evalbot.process.child import late
from evalbot.redaction import redacted

_REFUSED = "The model refused to answer."
_TOO_LONG = "The reply was cut off, since the model's context window is full."
_CUT_OFF = "The reply of `{spec.name}` was cut off at `max_tokens`, which is {spec.max_tokens}. Raise it."
_STOPS = dict.fromkeys(("end_turn", "stop_sequence", "stop", "eos", "eos_token", "None")) | {
    "max_tokens": _CUT_OFF,
    "length": _CUT_OFF,
    "model_context_window_exceeded": _TOO_LONG,
    "model_length": _TOO_LONG,
    "refusal": _REFUSED,
    "content_filter": _REFUSED,
    "schema_enforcement_failed": "The provider could not hold the reply to its schema.",
}
"""By stop reason, in any provider's words: what is wrong with the reply."""
_LONGEST_QUOTE = 300


class StatusError(Exception):
    """An answer with a status other than 200."""

    def __init__(self, status: int, headers: Mapping[str, str], body: str) -> None:
        super().__init__(status)
        self.status = status
        self.headers = headers
        self.body = body

    @property
    def message(self) -> str:
        """The server's own words on the error, on one line."""
        found: Any = self.body
        with suppress(ValueError, RecursionError):
            found = json.loads(self.body)
        found = found[0] if found and isinstance(found, list) else found  # as Gemini has it
        for key in ("error", "message"):
            found = found.get(key, found) if isinstance(found, dict) else found
        return " ".join(str(found).split()).encode(errors="replace").decode()


class Unreachable(Exception):
    """No connection could be made. The message says why."""


@dataclass(frozen=True, slots=True)
class ParsedReply:
    text: str
    stop: object
    usage: object


class HostedProvider(ABC):
    def __init__(self, access: Access, warn: Callable[[str], None]) -> None:
        self._access = access
        self._warn = warn
        self._refused: set[tuple[str, str]] = set()
        """Models, each with a setting that it does not take."""

    @abstractmethod
    async def post(self, spec: ModelSpec, prompt: Prompt, settings: dict[str, Any]) -> Any:
        """The JSON of the reply. Raises `StatusError` or `Unreachable`, or `ValueError` if it is no JSON."""

    @abstractmethod
    def read(self, reply: Any) -> ParsedReply: ...

    @abstractmethod
    async def close(self) -> None: ...

    def takes(self, model: str, setting: str) -> bool:
        return (model, setting) not in self._refused

    async def complete(self, spec: ModelSpec, prompt: Prompt, timeout: float) -> Completion:
        settings = self._settings(spec, prompt)
        began = time.monotonic()
        try:
            async with self._answering(spec, timeout):
                reply = self.read(await self.post(spec, prompt, settings))
        except StatusError as error:
            complaint = error.message if error.status in (400, 422) else ""
            named = [name for name in settings if causes.SETTINGS[name].search(complaint)]
            if not named:
                raise self._error_for(spec, error) from None
            self._refused.add((spec.name, named[0]))
            return await self.complete(spec, prompt, timeout)
        tokens = read_tokens(reply.usage) or likely_tokens(prompt, spec.max_tokens, reply.text)
        flaw = _STOPS.get(str(reply.stop), f"The model stopped early, with the reason {reply.stop!r:.60}.")
        flaw = _CUT_OFF.format(spec=spec) if flaw == _CUT_OFF else flaw
        return Completion(reply.text, tokens, time.monotonic() - began, flaw, flaw in (_REFUSED, _TOO_LONG))

    async def embed(self, spec: ModelSpec, texts: Sequence[str], timeout: float) -> Embeddings:
        raise Unmeasured(f"`provider: {spec.provider}` has no embeddings. Use `provider: openai`, or a `function`.")

    @asynccontextmanager
    async def _answering(self, spec: ModelSpec, timeout: float) -> AsyncIterator[None]:
        """Turns the errors of a request and its reply into a `Failure`. A `StatusError` is left to the caller."""
        try:
            async with asyncio.timeout(timeout):
                yield
        except TimeoutError:
            raise Failure("late", f"{late(timeout)} from `{spec.name}`.") from None
        except Unreachable as error:
            raise Failure("down", f"The server of `{spec.name}` could not be reached ({error}).") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            odd = f"The server of `{spec.name}` answered 200, but not with a model's reply. Check `base_url`."
            raise Failure("crashed", odd) from None

    def _settings(self, spec: ModelSpec, prompt: Prompt) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        for name, value in (("temperature", spec.temperature), ("effort", spec.effort)):
            if value is not None and self.takes(spec.name, name):
                settings[name] = value
            elif value is not None:
                self._warn(f"`{spec.name}` does not take `{name}: {value}`, so it is left out. Remove it.")
        # A model that cannot be bound to the schema still finds it in the prompt, and its reply is validated.
        if prompt.schema is not None and self.takes(spec.name, "schema"):
            settings["schema"] = prompt.schema
        return settings

    def _error_for(self, spec: ModelSpec, error: StatusError) -> Exception:
        status = error.status
        variable = self._access.key_variable
        quote = redacted(error.message)[:_LONGEST_QUOTE]
        what = f"The server of `{spec.name}` answered {status}"
        words = error.body if status < 500 else ""
        if status == 402 or causes.SPEND_LIMIT.search(words):
            return Unmeasured(f"{what}: the account has reached its spend limit. Raise that, or add credit.", quote)
        if status != 429 and causes.WORKSPACE.search(words):
            return Unmeasured(f"{what}. Set `{WORKSPACE_VARIABLE}` to the id of a workspace of the key.", quote)
        if status in (401, 403) or (status == 400 and causes.ACCOUNT.search(words)):
            fix = "Name the variable with its key in `api_key_env`."
            if self._access.key or spec.provider in ("bedrock", "vertex"):
                whose = f"the key in `{variable}`" if self._access.key else "the cloud's credentials"
                fix = f"Check {whose}, and that the account may use this model."
            return Unmeasured(f"{what}. {fix}", quote)
        if status < 400 or status in (404, 405) or (status == 400 and causes.MODEL.search(words)):
            return Unmeasured(f"{what}. Check `model`, and `base_url` if it is set.", quote)
        wait = asked_wait(error.headers, time.time())
        message = f"{what}{f' and asked for a wait of {wait:,.0f} s' if wait and wait >= 1 else ''}: {quote}"
        return Failure(_kind(error), message, wait)


def _kind(error: StatusError) -> FailureKind:
    status = error.status
    too_long = causes.TOO_LONG.search(error.body)
    if status < 500 and status not in (408, 409, 429):
        return "rejected" if status == 413 or too_long or causes.FILTERED.search(error.body) else "invalid"
    if too_long:  # for the account's tokens a minute, or for a local server's memory
        return "invalid"
    return "limited" if status in (429, 529) else "down"


def asked_wait(headers: Mapping[str, str], now: float) -> float | None:
    """The seconds of `retry-after`, which may also be a date, or of its finer form `retry-after-ms`."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(seconds, 0.0)
    with suppress(KeyError, ValueError, OverflowError):
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - now, 0.0)
    return None


def request_messages(prompt: Prompt, block: Callable[[str, str], dict[str, Any]]) -> list[dict[str, Any]]:
    """The turns of the chat. `block` spells a file as the API takes it, from its media type and its base64."""

    def content_block(part: str) -> dict[str, Any]:
        if isinstance(part, Attachment):
            return block(part.media_type, base64.b64encode(content_of(part)).decode())
        return {"type": "text", "text": part}

    messages = []
    for role, text in (*prompt.earlier, PromptTurn("user", prompt.text)):
        parts = parts_of(text, prompt.files if role == "user" else ())
        content = [content_block(part) for part in parts if part.strip()] if len(parts) > 1 else text
        messages.append({"role": role, "content": content})
    return messages


def reply_text(content: Any) -> str:
    """The text of a reply's content, less any thinking. It raises for any other shape, which is then no model's."""
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(block["text"] for block in content if block["type"] == "text")
