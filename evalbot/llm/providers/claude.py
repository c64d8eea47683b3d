"""Anthropic's Messages API through its SDK: directly, on Bedrock or on Vertex."""

import re
from collections.abc import Callable
from typing import Any

import anthropic
import httpx2

from evalbot.errors import Unmeasured
from evalbot.files.attachments import PDF
from evalbot.llm.base import Prompt
from evalbot.llm.prices import plain_name
from evalbot.llm.providers.access import Access, is_loopback, workspace
from evalbot.llm.providers.server import (
    HostedProvider,
    ParsedReply,
    StatusError,
    Unreachable,
    reply_text,
    request_messages,
)
from evalbot.llm.spec import ModelSpec

_WITHOUT = {"temperature": re.compile(r"claude-[a-z]+-[5-9]"), "effort": re.compile(r"claude-haiku-4")}
"""The models that are known not to take a setting."""


class Claude(HostedProvider):
    def __init__(self, access: Access, warn: Callable[[str], None]) -> None:
        super().__init__(access, warn)
        self._client = _client(access)
        # The raw reply is read as it is: a compatible server's may lack what the SDK's types promise.
        self._create = self._client.messages.with_raw_response.create

    def takes(self, model: str, setting: str) -> bool:
        without = _WITHOUT.get(setting)
        return super().takes(model, setting) and not (without and without.match(plain_name(model)))

    async def post(self, spec: ModelSpec, prompt: Prompt, settings: dict[str, Any]) -> Any:
        request: dict[str, Any] = {"system": prompt.system} if prompt.system else {}
        if "schema" in settings:
            request["output_config"] = {"format": {"type": "json_schema", "schema": settings["schema"]}}
        if "effort" in settings:
            request.setdefault("output_config", {})["effort"] = settings["effort"]
        if "temperature" in settings:  # the SDK has no such argument
            request["extra_body"] = {"temperature": settings["temperature"]}
        # The API refuses a message without text, and joins those of one role that then follow each other.
        *earlier, last = request_messages(prompt, _block)
        messages = [*(message for message in earlier if str(message["content"]).strip()), last]
        try:
            raw = await self._create(model=spec.name, max_tokens=spec.max_tokens, messages=messages, **request)
            await raw.http_response.aread()
        except anthropic.APIStatusError as error:
            raise StatusError(error.status_code, error.response.headers, error.response.text) from None
        except (anthropic.APIConnectionError, anthropic.RetryableError, httpx2.RequestError) as error:
            raise Unreachable(type(error.__cause__ or error).__name__) from None
        except Exception as error:  # each cloud's library has errors of its own
            raise Unmeasured(
                f"`{spec.name}` cannot be called. Check the credentials and settings for `provider: {spec.provider}`.",
                f"{type(error).__name__}: {error}",
            ) from None
        return raw.http_response.json()

    def read(self, reply: Any) -> ParsedReply:
        return ParsedReply(reply_text(reply["content"]), reply["stop_reason"], reply.get("usage"))

    async def close(self) -> None:
        await self._client.close()


def _block(media_type: str, data: str) -> dict[str, Any]:
    source = {"type": "base64", "media_type": media_type, "data": data}
    return {"type": "document" if media_type == PDF else "image", "source": source}


def _client(access: Access) -> Any:
    shared: dict[str, Any] = {"base_url": access.url, "max_retries": 0, "timeout": None}
    if is_loopback(httpx2.URL(access.url or "").host):
        direct = httpx2.AsyncHTTPTransport(limits=anthropic.DEFAULT_CONNECTION_LIMITS)  # which takes no proxy
        shared["http_client"] = anthropic.DefaultAsyncHttpxClient(transport=direct)
    if access.provider == "bedrock":
        return anthropic.AsyncAnthropicBedrock(api_key=access.key, **shared)
    if access.provider == "vertex":
        return anthropic.AsyncAnthropicVertex(access_token=access.key, **shared)
    if access.key and workspace():  # the SDK reads the variable only for federated sign-in
        shared["default_headers"] = {"anthropic-workspace-id": workspace()}
    # Given no key, the SDK would look for one and send that.
    return anthropic.AsyncAnthropic(api_key=access.key or "none", **shared)
