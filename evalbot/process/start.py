"""A suite's `start`: a line that ends once its services are up, or that is the server itself."""

import re
import subprocess
from collections.abc import Callable
from pathlib import Path

from evalbot.errors import Unmeasured
from evalbot.process import listeners
from evalbot.process.child import Environment, ending, shell
from evalbot.process.command import Step

_BACKGROUND = re.compile(r"(?<![&|<>])&(?=\s|\)|\Z)(?!.*\bwait\b)", re.DOTALL)


class Start(Step):
    stdin = subprocess.PIPE
    """An empty pipe, by which its foreground can be told from its background."""

    def __init__(self, line: str, where: Environment, log: Path, port: Callable[[], int | None]) -> None:
        """`port` gives the one of this machine that the target will call, as far as that is known yet."""
        self._port = port
        self._taken = known if (known := port()) and listeners.taken(known) else None
        self._serves = bool(_BACKGROUND.search(line))
        """The server is a process of the line's own, and not, say, a container."""
        super().__init__("`start`", shell(line), where, log)

    async def ready(self, timeout: float) -> None:
        """Wait for the line's end, unless the command that it is waiting for listens on the port."""
        await self.finish(timeout, self._listens)
        self._serves |= listeners.alive(self.child.pid, self._where.mark)
        if self._serves and self._taken and self._taken == self._port():
            raise Unmeasured(
                f"Port {self._taken} was in use before `start` ran, so another server would answer for this side. "
                "End that one, or use `$EVALBOT_PORT`."
            )

    def reminder(self) -> str:
        if port := self._port():
            return f"`start` has neither ended nor listened on port {port} yet. A container needs -d or --wait"
        return "`start` has not ended yet. A server belongs in the background, with &"

    def ended(self) -> bool:
        return self.child.code is not None

    def check(self) -> None:
        """Raise `Unmeasured`, with what it printed, if the server is known to have died."""
        if code := self.child.code:
            raise self.failed(ending(code))
        if self._serves and not listeners.alive(self.child.pid, self._where.mark):
            raise self.failed("ran a server that has ended")

    def _listens(self) -> bool:
        port = self._port()
        return port is not None and listeners.serves_in_foreground(self.child.pid, port)
