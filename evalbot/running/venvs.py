"""Virtual environments for `setup`. What both sides need is made once, and each gets a copy of its own."""

import asyncio
import shutil
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from pathlib import Path

from evalbot.errors import Unmeasured


class Venvs:
    def __init__(self) -> None:
        self._made: dict[Hashable, Path] = {}
        self._making: defaultdict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def copy(self, recipe: Hashable, make: Callable[[Path], Awaitable[None]], into: Path) -> None:
        """`make` fills the folder that it is given, the first time that a recipe is asked for."""
        async with self._making[recipe]:
            if recipe not in self._made:
                await make(original := into.with_name(f"{into.name}-original"))
                self._made[recipe] = original
        try:
            await asyncio.to_thread(_copy, self._made[recipe], into)
        except OSError as error:
            raise Unmeasured("A virtual environment cannot be copied. Check TMPDIR.", str(error)[:1000]) from None


def _copy(original: Path, into: Path) -> None:
    """Not hard links, through which one side's edit of a package would reach the other."""
    shutil.copytree(original, into, symlinks=True)
    for path in (into / "bin").iterdir():
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                is_script = file.read(2) == b"#!" or path.name.startswith("activate")
            if is_script:
                path.write_bytes(path.read_bytes().replace(bytes(original), bytes(into)))
