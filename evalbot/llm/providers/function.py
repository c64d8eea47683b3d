"""`provider: python`: the user's own function, in worker processes."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from evalbot.errors import Unmeasured
from evalbot.llm.base import Prompt
from evalbot.llm.providers.base import Completion, Embeddings, Failure, FailureKind
from evalbot.llm.providers.causes import TOO_LONG
from evalbot.llm.spec import ModelSpec
from evalbot.llm.tokens import embedding_tokens, likely_tokens
from evalbot.llm.usage import read_tokens
from evalbot.llm.vectors import checked
from evalbot.process.child import Reply
from evalbot.process.pool import Pool

_NOT_TAKEN = re.compile(r"TypeError: .* unexpected keyword argument '(earlier|files)'")


class FunctionProvider:
    def __init__(self, workers: Callable[[str], Awaitable[Pool]]) -> None:
        self._workers = workers
        self._starting = asyncio.Lock()

    async def complete(self, spec: ModelSpec, prompt: Prompt, timeout: float) -> Completion:
        """`earlier` and `files` are passed only where there are some, so most functions need not take them."""
        chosen = spec.model_dump(include={"temperature", "effort"}, exclude_none=True)
        settings = {"model": spec.model, "max_tokens": spec.max_tokens, **chosen}
        named: dict[str, Any] = {"system": prompt.system, "schema": prompt.schema, "settings": settings}
        if prompt.earlier:
            named["earlier"] = [{"role": role, "content": _numbered(said, prompt)} for role, said in prompt.earlier]
        if prompt.files:
            named["files"] = [{"path": file.path, "media_type": file.media_type} for file in prompt.files]
        reply = await self._call(spec, _numbered(prompt.text, prompt), named)
        whole: dict[str, Any] = reply.output if isinstance(reply.output, dict) else {"text": reply.output}
        text = whole.get("text")
        flaw = None
        if not isinstance(text, str):
            text = json.dumps(reply.output, ensure_ascii=False)
            flaw = f"`{spec.function}` must return text, or an object with `text` and `usage`."
        tokens = read_tokens(whole.get("usage")) or likely_tokens(prompt, spec.max_tokens, text)
        return Completion(text, tokens, reply.seconds, flaw)

    async def embed(self, spec: ModelSpec, texts: Sequence[str], timeout: float) -> Embeddings:
        output = (await self._call(spec, list(texts), {})).output
        whole = output if isinstance(output, dict) else {"embeddings": output}
        try:
            vectors = checked(whole.get("embeddings"), len(texts))
        except ValueError as error:
            raise Failure("crashed", f"`{spec.function}` must return a vector for each text, but {error}.") from None
        return Embeddings(vectors, read_tokens(whole.get("usage")) or embedding_tokens(texts))

    async def _call(self, spec: ModelSpec, argument: object, named: dict[str, Any]) -> Reply:
        """The pool keeps the time itself, and leaves out that of importing the function."""
        assert spec.function
        async with self._starting:
            pool = await self._workers(spec.function)
        [reply] = await pool.map([{"args": [argument], "kwargs": named}])
        if reply.error is None:
            return reply
        if (lacks := _NOT_TAKEN.match(reply.error)) and lacks[1] in named:
            raise Unmeasured(
                f"`{spec.function}` does not take `{lacks[1]}`, which this suite's prompts have. "
                f"Add the parameter `{lacks[1]}=()`, and send what it holds to the model."
            )
        kind: FailureKind = "invalid" if TOO_LONG.search(reply.error.partition("\n")[0]) else "crashed"
        raise Failure(kind, f"`{spec.function}` failed: {reply.error}")

    async def close(self) -> None:
        """The workers are the checkout's."""


def _numbered(text: str, prompt: Prompt) -> str:
    for number, file in enumerate(prompt.files, 1):
        text = text.replace(file, f"[file {number}]")
    return text
