"""Gets one checkout ready to run a suite: it checks the keys, connects the proxy, and runs `setup` once."""

import asyncio
import os
from pathlib import Path

from evalbot.errors import MissingSecret, listing
from evalbot.llm.gateway import Gateway
from evalbot.llm.proxy.variables import excused
from evalbot.process.child import Environment
from evalbot.running import dotenv
from evalbot.running.checkout import Checkout
from evalbot.running.metering import Metering
from evalbot.running.progress import Progress, task
from evalbot.suite.model import Suite


class Installation:
    def __init__(
        self, suite: Suite, checkout: Checkout, gateway: Gateway, metering: Metering, progress: Progress, read_log: Path
    ) -> None:
        self._suite = suite
        self._checkout = checkout
        self._gateway = gateway
        self._metering = metering
        self._progress = progress
        self._read_log = read_log
        self._environment: Environment | None = None
        self._prepared = False
        self._preparing = asyncio.Lock()

    def check_keys(self) -> None:
        """Raise `Unmeasured` if the target lacks a variable or a key that it needs."""
        self._check_variables()
        for model in self._suite.target.models(self._suite.variants):
            self._gateway.check(model)

    async def prepare(self) -> Environment:
        """The environment that `setup` makes, for code that may call the target's models."""
        async with self._preparing:  # the other side may need this one's simulated user meanwhile
            if not self._prepared:
                self.check_keys()
                await self._metering.connect()
            environment = await self.environment()
            self._prepared = True
            return environment

    async def environment(self) -> Environment:
        """The same environment, for code that needs none of the target's keys."""
        if self._environment is None:
            dotenv.of_project(self._checkout)  # so that its secrets are masked from now on
            if setup := self._suite.spec.setup:
                self._environment = await self._set_up(setup)
                self._metering.check_setup()
            else:
                self._environment = await self._checkout.environment(None)
        return self._environment

    async def _set_up(self, setup: str) -> Environment:
        self._check_variables()
        await self._metering.connect()
        with task(self._progress, f"{self._suite.name}: {self._checkout.side} setup"), self._metering.checked():
            variables = {**self._metering.variables(), "EVALBOT_READS": str(self._read_log)}
            return await self._checkout.environment(setup, variables)

    def _check_variables(self) -> None:
        required = self._suite.spec.requires
        if proxy := self._gateway.sharing:  # the cache may answer
            required = [name for name in required if name not in excused(os.environ, required, proxy.urls)]
        if missing := [name for name in required if not os.environ.get(name, "").strip()]:
            raise MissingSecret(f"The suite requires {listing(missing)}, which is not set. Set it in the environment.")
