import asyncio
import os
import sys
from contextlib import AsyncExitStack

from evalbot.llm.base import Prompt, Question
from evalbot.llm.gateway import Gateway
from evalbot.llm.spec import Budget, ModelSpec, Price
from evalbot.process.child import Environment
from evalbot.process.pool import Pool
from evalbot.process.tasks import map_limited

CLAUDE = ModelSpec()
OPENAI = ModelSpec(provider="openai", model="small")


class Checkout(AsyncExitStack):
    def __init__(self, root):
        super().__init__()
        self.root = root
        self._pools = {}

    async def function(self, reference):
        if reference not in self._pools:
            where = Environment(self.root, {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}, sys.executable)
            self._pools[reference] = await self.enter_async_context(Pool.of_function(reference, where, 4, 30))
        return self._pools[reference]


def question(text="Hi", read=str, system=None, schema=None, **more):
    return Question(Prompt(text, system, schema), read, **more)


def gateway(root, budget=None, prices=None, **more):
    own = {name: Price(**price) for name, price in (prices or {}).items()}
    return Gateway(root, own, budget and Budget(**budget), **more)


def ask_all(gate, root, questions, spec=CLAUDE, at_once=8, timeout=30, private=False):
    """Asks, then closes the gateway. Text stands for a plain question."""

    async def run():
        async with Checkout(root) as host:
            try:
                return await map_limited(
                    lambda one: gate.ask(spec, one, host, timeout, private=private),
                    at_once,
                    [question(one) if isinstance(one, str) else one for one in questions],
                )
            finally:
                await gate.close()

    return asyncio.run(run())


def ask(root, one="Hi", spec=CLAUDE, **more):
    """One question in a run of its own: the answer, and the gateway."""
    gate = gateway(root)
    return ask_all(gate, root, [one], spec, **more)[0], gate


def in_turn(*replies):
    """An `answer` that gives each reply once, and then the last one for ever."""
    left = list(replies)
    return lambda call: left.pop(0) if len(left) > 1 else left[0]
