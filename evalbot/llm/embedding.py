"""Gets the embeddings of texts, in batches, unless this run or the cache already has them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from evalbot.files.values import utf8
from evalbot.llm import vectors
from evalbot.llm.base import CONTROL_TEXT, Response
from evalbot.llm.budget import Ledger
from evalbot.llm.providers.base import Failure
from evalbot.llm.replies import ModelReply
from evalbot.llm.routes import Route, Router
from evalbot.llm.sharing import SharedReplies
from evalbot.llm.tokens import Tokens, embedding_tokens
from evalbot.process.tasks import map_limited
from evalbot.redaction import redacted

_BATCH_SIZE = 32
"""Texts to embed in one call. Some servers take no more."""


@dataclass(frozen=True, slots=True)
class Embedder:
    router: Router
    replies: SharedReplies
    ledger: Ledger
    dry: bool

    async def embed(
        self, route: Route, texts: Sequence[str], timeout: float, concurrency: int
    ) -> dict[str, Response[vectors.Vector]]:
        sent = {text: utf8(redacted(text)).decode() for text in texts}
        keys = {text: vectors.key_of(route.spec, route.where, text) for text in sent.values()}
        load = None if route.private else ModelReply.load
        async with self.replies.lock(vectors.key_of(route.spec, route.where, "")):
            known = {text: self.replies.find(key, load) for text, key in keys.items()}
            lacking = [text for text, reply in known.items() if not reply or (reply.fault and not self.dry)]
            batches = [lacking[start : start + _BATCH_SIZE] for start in range(0, len(lacking), _BATCH_SIZE)]
            for replies in await map_limited(partial(self._embed_batch, route, keys, timeout), concurrency, batches):
                known |= replies
                for text, reply in replies.items():
                    self.replies.put(keys[text], reply)
        return {text: self._response(route, known[masked] or ModelReply()) for text, masked in sent.items()}

    async def _embed_batch(
        self, route: Route, keys: Mapping[str, bytes], timeout: float, texts: Sequence[str]
    ) -> dict[str, ModelReply]:
        """A batch that is rejected is halved until the text to blame is found."""
        if self.dry:
            self.ledger.pay(self.ledger.prices.usage(route.spec, embedding_tokens(texts)))
            return {text: ModelReply(calls=(embedding_tokens([text]),), error="dry run", fault=True) for text in texts}
        endpoint = await self.router.endpoint(route)
        try:
            embeddings = await endpoint.embed(route.spec, texts, timeout)
        except Failure as failure:
            rejected = await self._texts_are_to_blame(route, failure, timeout)
            if rejected and len(texts) > 1:
                middle = len(texts) // 2
                first = await self._embed_batch(route, keys, timeout, texts[:middle])
                return first | await self._embed_batch(route, keys, timeout, texts[middle:])
            return dict.fromkeys(texts, ModelReply(error=redacted(str(failure)), fault=not rejected, rejected=rejected))
        size = sum(map(len, texts))
        replies = {}
        for text, vector in zip(texts, embeddings.vectors, strict=True):
            replies[text] = ModelReply(vector, (_share(embeddings.tokens, len(text), size),))
            if not route.private and any(vectors.unpacked(vector)):  # zeros may be a server's passing fault
                self.replies.cache.put(keys[text], replies[text].dump())
        return replies

    async def _texts_are_to_blame(self, route: Route, failure: Failure, timeout: float) -> bool:
        """A request that is called bad is the texts' doing if the model takes a control."""
        if failure.kind == "invalid":
            endpoint = await self.router.endpoint(route)
            with suppress(Failure):
                await endpoint.embed(route.spec, [CONTROL_TEXT], timeout)
                return True
        return failure.kind == "rejected"

    def _response(self, route: Route, reply: ModelReply) -> Response[vectors.Vector]:
        """A text's usage is its share of a batch, and so counts as no call of its own."""
        usage = replace(self.ledger.prices.total(route.spec, reply.calls), calls=0)
        vector = None if reply.error else vectors.unpacked(reply.text)
        return Response(vector, reply.error, reply.fault, usage, rejected=reply.rejected)


def _share(batch: Tokens, length: int, total_length: int) -> Tokens:
    """What one text of a batch took, by its length."""
    return Tokens(round(batch.prompt * length / total_length), usd=batch.usd and batch.usd * length / total_length)
