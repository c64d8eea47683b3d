"""Chat completions, as OpenAI and the servers that follow it offer them."""

import re
from collections.abc import Callable
from typing import Any

import httpx2

from evalbot.llm.base import Prompt
from evalbot.llm.providers.access import OPENAI, Access, is_loopback
from evalbot.llm.providers.server import HostedProvider, Refusal, Said, Unreachable, text_of
from evalbot.llm.spec import ModelSpec

_NAMES = {"temperature": "temperature", "effort": "reasoning_effort"}
_WANTS_NEW_NAME = re.compile(r"(unsupported|not supported).*max_completion_tokens", re.IGNORECASE)


class OpenAI(HostedProvider):
    def __init__(self, access: Access, warn: Callable[[str], None]) -> None:
        super().__init__(access, warn)
        base = httpx2.URL(access.url or OPENAI)
        self._url = base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions")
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
        messages += [message._asdict() for message in prompt.earlier]
        messages.append({"role": "user", "content": prompt.text})
        body: dict[str, Any] = {"model": spec.name, "messages": messages, self._limit_name: spec.max_tokens}
        body |= {_NAMES[name]: value for name, value in settings.items() if name in _NAMES}
        if "schema" in settings:
            schema = {"name": "reply", "strict": True, "schema": settings["schema"]}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        try:
            response = await self._client.post(self._url, json=body)
        except httpx2.RequestError as error:
            raise Unreachable(type(error).__name__) from None
        if response.status_code == 200:
            return response.json()
        refusal = Refusal(response.status_code, response.headers, response.text)
        if refusal.status == 400 and "max_tokens" in body and _WANTS_NEW_NAME.search(refusal.said[:1000]):
            self._limit_name = "max_completion_tokens"
            return await self.post(spec, prompt, settings)
        raise refusal

    def read(self, reply: Any) -> Said:
        choice = reply["choices"][0]
        if refusal := choice["message"].get("refusal"):
            return Said(str(refusal), "refusal", reply.get("usage"))
        return Said(text_of(choice["message"].get("content")), choice.get("finish_reason"), reply.get("usage"))

    async def close(self) -> None:
        await self._client.aclose()
