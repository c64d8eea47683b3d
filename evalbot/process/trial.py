"""A fresh folder in which commands handle generated code. It gives them no secrets, but is not a sandbox."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from evalbot.errors import Unmeasured
from evalbot.files import limits
from evalbot.process.child import INSTALL, Child, Environment, ending

CHECKOUT = "${EVALBOT_CHECKOUT}"
_ALLOWED = re.compile(
    r"PATH|LANG|LANGUAGE|LC_(ALL|COLLATE|CTYPE|MESSAGES|MONETARY|NUMERIC|TIME)|TZ|VIRTUAL_ENV|CONDA_PREFIX|NODE_PATH"
    r"|JAVA_HOME|CLASSPATH|GO(ROOT|PATH|CACHE|MODCACHE)|CARGO_HOME|RUSTUP_TOOLCHAIN|PYENV_VERSION|DOTNET_ROOT"
    r"|GEM_(HOME|PATH)|CPATH|(LD_)?LIBRARY_PATH|PKG_CONFIG_PATH|SDKROOT"
)
_UNDER_HOME = {"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv", "ASDF_DATA_DIR": ".asdf", "PYTHONUSERBASE": ".local"}
"""Toolchains that a new HOME would hide."""


@dataclass(frozen=True, slots=True)
class Ended:
    fault: str | None = None
    """How it ended, unless with code 0."""
    code: int | None = None
    """None if it did not start, or was stopped at a limit."""
    stdout: bytes = b""
    stderr: bytes = b""
    """Its last bytes only."""


@dataclass(frozen=True, slots=True)
class Trial:
    where: Environment
    checkout: Path

    async def run(self, command: Sequence[str], seconds: float, args: Sequence[str] = (), stdin: bytes = b"") -> Ended:
        """Raises `Unmeasured` if the command's tool is not installed."""
        words = [word.replace(CHECKOUT, str(self.checkout)) for word in command]
        if "/" in words[0] and not words[0].startswith("/"):
            if not shutil.which(self.where.root / words[0]):
                return Ended(f"found no program at {words[0]}")
        elif not shutil.which(words[0], path=self.where.variables.get("PATH")):
            raise not_installed(words[0])
        child = await Child.spawn([*words, *args], self.where)
        if not await child.communicate(stdin, seconds):
            return Ended(f"did not end within {seconds:g} s")
        if child.flooded:
            return Ended(f"printed over the limit of {limits.OUTPUT_BYTES >> 20} MiB")
        if child.code and "-m" in words and re.match(rb"\S*python[\d.]*: No module named", child.stderr):
            raise not_installed(" ".join(words[: words.index("-m") + 2]))
        return Ended(ending(child.code) if child.code else None, child.code, bytes(child.stdout), bytes(child.stderr))


def not_installed(tool: str, printed: str | None = None) -> Unmeasured:
    return Unmeasured(f"`{tool}` cannot be run. {INSTALL}", printed)


@contextmanager
def trial(side: Environment, file: str, content: bytes) -> Iterator[Trial]:
    """A folder that holds only `file`. It goes afterwards, with every process that was started in it."""
    with tempfile.TemporaryDirectory(dir=side.variables.get("EVALBOT_RUN"), ignore_cleanup_errors=True) as top:
        folder = Path(top, "work")
        home = Path(top, "home")
        try:
            home.mkdir()
            (folder / file).parent.mkdir(parents=True)
            (folder / file).write_bytes(content)
        except OSError as error:
            raise Unmeasured(f"`{file}` cannot be written ({error.strerror}). Check TMPDIR.") from None
        variables = _harmless(side) | {"HOME": str(home), "TMPDIR": str(home)}
        where = replace(side.marked(), root=folder, variables=variables)
        try:
            yield Trial(where, side.root)
        finally:
            where.mark.sweep()


def _harmless(side: Environment) -> dict[str, str]:
    given = side.variables
    usual = {name: Path(given["HOME"], folder) for name, folder in _UNDER_HOME.items() if "HOME" in given}
    found = {name: str(path) for name, path in usual.items() if path.is_dir()}
    return found | {name: value for name, value in given.items() if _ALLOWED.fullmatch(name) or name in _UNDER_HOME}
