"""One side's files, and the environment that its code runs in."""

import itertools
import os
import shutil
import sys
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from evalbot.process.child import Environment, shell
from evalbot.process.command import run_step
from evalbot.process.scratch import GUEST
from evalbot.redaction import withheld
from evalbot.running.venvs import Venvs

STEP_SECONDS = 3600.0
"""The time that `setup`, `start` and `stop` each have."""
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")
_GIT_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_numbers = itertools.count()


def users_python(root: Path) -> str:
    """The active environment's Python, else the project's `.venv`, else the one that evalbot shares."""
    on_path = shutil.which("python3") or shutil.which("python")
    prefix = Path(on_path).parents[1] if on_path else None
    if on_path and prefix and (prefix / "pyvenv.cfg").exists():
        return on_path
    if (root / ".venv/bin/python").exists():
        return str(root / ".venv/bin/python")
    # pipx, `uv tool` and both actions give evalbot an environment of its own, named after it.
    return on_path if on_path and Path(sys.prefix).name == "evalbot" else sys.executable


@dataclass
class Checkout:
    side: str
    root: Path
    working_tree: Path
    """The head's root, from which the project may have been installed."""
    scratch: Path
    commit: str | None
    dirty: bool = False
    venvs: Venvs = field(default_factory=Venvs)
    """Shared with the other side."""
    _prepared: dict[str, Environment] = field(default_factory=dict)

    def temporary(self, name: str) -> Path:
        return self.scratch / f"{self.side}-{next(_numbers)}-{name}"

    async def environment(self, setup: str | None) -> Environment:
        """Suites with the same `setup` share the environment that it made."""
        plain = self._with_python(users_python(self.working_tree))
        if setup is None:
            return replace(plain, variables={**plain.variables, "EVALBOT_INSTALLED_FROM": str(self.working_tree)})
        if setup not in self._prepared:
            from evalbot.running.requirements import published_only

            venv, python = self.temporary("venv"), await self._which(plain)
            install = partial(self._install, setup, plain, python)
            if packages := published_only(setup, self.root):
                await self.venvs.copy((python, packages), install, venv)
            else:
                await install(venv)
            self._prepared[setup] = self._in(venv)
        return self._prepared[setup]

    async def _which(self, plain: Environment) -> bytes:
        """A shim such as pyenv's picks the Python by the checkout's files, so the sides may have different ones."""
        log, ask = self.temporary("python.log"), "import sys; print(sys.executable, sys.version)"
        await run_step("Python, for `setup`,", [plain.python, "-I", "-S", "-c", ask], plain, log, STEP_SECONDS)
        return log.read_bytes()

    async def _install(self, setup: str, plain: Environment, python: bytes, venv: Path) -> None:
        log = self.temporary("setup.log")

        async def make_empty(folder: Path) -> None:
            make = [plain.python, "-m", "venv", str(folder)]
            await run_step("Making a virtual environment for `setup`", make, plain, log, STEP_SECONDS)

        await self.venvs.copy(python, make_empty, venv)
        await run_step("`setup`", shell(setup), self._in(venv), log, STEP_SECONDS)

    def _in(self, venv: Path) -> Environment:
        own = self._with_python(str(venv / "bin/python"))
        return replace(own, variables={**own.variables, "UV_PROJECT_ENVIRONMENT": str(venv)})

    def _with_python(self, python: str) -> Environment:
        variables = {k: v for k, v in os.environ.items() if not withheld(k) and k not in _GIT_LOCATIONS}
        variables.pop("EVALBOT_INSTALLED_FROM", None)
        paths = {name: [self._own(p) for p in variables.get(name, "").split(os.pathsep) if p] for name in _SEARCH_PATHS}
        paths["PYTHONPATH"].insert(0, str(GUEST / "site"))
        prefix = Path(python).parents[1]
        if (prefix / "pyvenv.cfg").exists():
            paths["PATH"].insert(0, str(prefix / "bin"))
            variables["VIRTUAL_ENV"] = str(prefix)
        variables |= {name: os.pathsep.join(entries) for name, entries in paths.items() if entries}
        variables |= {
            "PWD": str(self.root),
            "PYTHONDONTWRITEBYTECODE": "1",  # the head runs in the user's working tree
            "PYTHONUNBUFFERED": "1",
            "EVALBOT_SITE": str(GUEST / "site"),
            "EVALBOT_SIDE": self.side,
            "EVALBOT_RUN": str(self.scratch),
            "EVALBOT_CHECKOUT": str(self.root),
        }
        if variables.get("GITHUB_WORKSPACE") == str(self.working_tree):
            variables["GITHUB_WORKSPACE"] = str(self.root)
        return Environment(self.root, variables, python)

    def _own(self, entry: str) -> str:
        """A search path into the working tree, moved to this checkout if it has that folder."""
        path = Path(os.path.realpath(entry))
        if Path(entry).is_absolute() and path.is_relative_to(self.working_tree):
            own = self.root / path.relative_to(self.working_tree)
            return str(own) if own.exists() else entry
        return entry
