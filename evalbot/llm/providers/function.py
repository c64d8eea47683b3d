"""`provider: python`: the user's own function, in worker processes."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from typing import Any

from evalbot.errors import Unmeasured
from evalbot.llm.base import Prompt
from evalbot.llm.providers.base import Completion, Failure, Kind
from evalbot.llm.providers.causes import TOO_LONG
from evalbot.llm.spec import ModelSpec
from evalbot.llm.tokens import likely
from evalbot.llm.usage import read_tokens
from evalbot.process.pool import Pool

_NOT_TAKEN = re.compile(r"TypeError: .* unexpected keyword argument '(earlier)'")


class FunctionProvider:
    def __init__(self, workers: Callable[[str], Awaitable[Pool]]) -> None:
        self._workers = workers
        self._starting = asyncio.Lock()

    async def complete(self, spec: ModelSpec, prompt: Prompt, timeout: float) -> Completion:
        """The pool keeps the time itself, and leaves out that of importing the function."""
        assert spec.function
        async with self._starting:
            pool = await self._workers(spec.function)
        chosen = spec.model_dump(include={"temperature", "effort"}, exclude_none=True)
        settings = {"model": spec.model, "max_tokens": spec.max_tokens, **chosen}
        named: dict[str, Any] = {"system": prompt.system, "schema": prompt.schema, "settings": settings}
        if prompt.earlier:  # a function that is never asked for a second turn need not take it
            named["earlier"] = [message._asdict() for message in prompt.earlier]
        [reply] = await pool.map([{"args": [prompt.text], "kwargs": named}])
        if reply.error is not None:
            if (lacks := _NOT_TAKEN.match(reply.error)) and lacks[1] in named:
                raise Unmeasured(
                    f"`{spec.function}` does not take `{lacks[1]}`, which this suite's prompts have. "
                    f"Add the parameter `{lacks[1]}=()`, and send what it holds to the model."
                )
            kind: Kind = "invalid" if TOO_LONG.search(reply.error.partition("\n")[0]) else "crashed"
            raise Failure(kind, f"`{spec.function}` failed: {reply.error}")
        whole: dict[str, Any] = reply.output if isinstance(reply.output, dict) else {"text": reply.output}
        text, flaw = whole.get("text"), None
        if not isinstance(text, str):
            text = json.dumps(reply.output, ensure_ascii=False)
            flaw = f"`{spec.function}` must return text, or an object with `text` and `usage`."
        tokens = read_tokens(whole.get("usage")) or likely(prompt, spec.max_tokens, text)
        return Completion(text, tokens, reply.seconds, flaw)

    async def close(self) -> None:
        """The workers are the checkout's."""
