"""A user's file, and places in it."""

from pathlib import Path
from typing import NamedTuple

from evalbot.errors import Invalid
from evalbot.files import limits
from evalbot.files.encoding import decode

Keys = tuple[str | int, ...]


class Source(NamedTuple):
    path: Path
    name: str
    """What messages call the file."""

    @classmethod
    def under(cls, root: Path, path: Path) -> "Source":
        return cls(path, str(path.relative_to(root) if path.is_relative_to(root) else path))

    def data(self) -> bytes:
        try:
            with self.path.open("rb") as file:
                fits = self.path.stat().st_size <= limits.FILE_BYTES
                data = file.read(limits.FILE_BYTES + 1) if fits else b""
        except OSError as error:
            raise Invalid(f"{self.name}: cannot be read ({error.strerror}). Check the path.") from None
        if not fits or len(data) > limits.FILE_BYTES:
            raise Invalid(f"{self.name}: is over the limit of {limits.FILE_BYTES >> 20} MiB. Split it.")
        return data

    def text(self) -> str:
        data = self.data()
        try:
            return decode(data)
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise Place(self, line=line).error("this is not UTF-8 text. Save the file as UTF-8.") from None


class Place(NamedTuple):
    """A line, or the keys that lead to a value. Keys become a line only when a message needs it."""

    source: Source
    keys: Keys = ()
    line: int | None = None

    def at(self, *keys: str | int) -> "Place":
        return Place(self.source, self.keys + keys, self.line)

    def error(self, message: str) -> Invalid:
        return Invalid(f"{self}: {message}")

    def __str__(self) -> str:
        from evalbot.files.yaml import line_of

        return f"{self.source.name}:{self.line or line_of(self.source.text(), self.keys)}"
