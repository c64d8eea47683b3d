"""Chat completions and embeddings, as OpenAI and the servers that follow it offer them."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import httpx2

from evalbot.files.attachments import PDF
from evalbot.llm.base import Prompt
from evalbot.llm.providers.access import OPENAI, Access, is_loopback
from evalbot.llm.providers.base import Embeddings
from evalbot.llm.providers.server import (
    HostedProvider,
    ParsedReply,
    StatusError,
    Unreachable,
    reply_text,
    request_messages,
)
from evalbot.llm.spec import ModelSpec
from evalbot.llm.tokens import embedding_tokens
from evalbot.llm.usage import read_tokens
from evalbot.llm.vectors import checked

_NAMES = {"temperature": "temperature", "effort": "reasoning_effort"}
_WANTS_NEW_NAME = re.compile(r"(unsupported|not supported).*max_completion_tokens", re.IGNORECASE)


class OpenAI(HostedProvider):
    def __init__(self, access: Access, warn: Callable[[str], None]) -> None:
        super().__init__(access, warn)
        self._base = base = httpx2.URL(access.url or OPENAI)
        pool = httpx2.Limits(max_connections=None, max_keepalive_connections=100)
        self._client = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {access.key}"} if access.key else {},
            timeout=None,
            limits=pool,
            transport=httpx2.AsyncHTTPTransport(limits=pool) if is_loopback(base.host) else None,  # takes no proxy
        )
        # OpenAI's newer models refuse the old name, and other servers may ignore the new one.
        self._limit_name = "max_completion_tokens" if access.url == OPENAI else "max_tokens"

    async def post(self, spec: ModelSpec, prompt: Prompt, settings: dict[str, Any]) -> Any:
        messages = [{"role": "system", "content": prompt.system}] if prompt.system else []
        messages += request_messages(prompt, _block)
        body: dict[str, Any] = {"model": spec.name, "messages": messages, self._limit_name: spec.max_tokens}
        body |= {_NAMES[name]: value for name, value in settings.items() if name in _NAMES}
        if "schema" in settings:
            schema = {"name": "reply", "strict": True, "schema": settings["schema"]}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        try:
            return await self._send("chat/completions", body)
        except StatusError as error:
            if not (error.status == 400 and "max_tokens" in body and _WANTS_NEW_NAME.search(error.message[:1000])):
                raise
        self._limit_name = "max_completion_tokens"
        return await self.post(spec, prompt, settings)

    async def embed(self, spec: ModelSpec, texts: Sequence[str], timeout: float) -> Embeddings:
        try:
            async with self._answering(spec, timeout):
                reply = await self._send("embeddings", {"model": spec.name, "input": list(texts)})
                ordered = sorted(reply["data"], key=lambda each: each.get("index", 0))
                vectors = checked([each["embedding"] for each in ordered], len(texts))
        except StatusError as error:
            raise self._error_for(spec, error) from None
        return Embeddings(vectors, read_tokens(reply.get("usage")) or embedding_tokens(texts))

    async def _send(self, path: str, body: dict[str, Any]) -> Any:
        url = self._base.copy_with(path=f"{self._base.path.rstrip('/')}/{path}")
        try:
            response = await self._client.post(url, json=body)
        except httpx2.RequestError as error:
            raise Unreachable(type(error).__name__) from None
        if response.status_code != 200:
            raise StatusError(response.status_code, response.headers, response.text)
        return response.json()

    def read(self, reply: Any) -> ParsedReply:
        choice = reply["choices"][0]
        if refusal := choice["message"].get("refusal"):
            return ParsedReply(str(refusal), "refusal", reply.get("usage"))
        return ParsedReply(
            reply_text(choice["message"].get("content")), choice.get("finish_reason"), reply.get("usage")
        )

    async def close(self) -> None:
        await self._client.aclose()


def _block(media_type: str, data: str) -> dict[str, Any]:
    url = f"data:{media_type};base64,{data}"
    if media_type == PDF:  # its own name could give the answer away
        return {"type": "file", "file": {"filename": "document.pdf", "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}
