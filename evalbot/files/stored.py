"""The files that evalbot writes. Each is replaced atomically and carries a format version."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from evalbot.errors import Invalid, Unmeasured
from evalbot.files.documents import lines_of, parse_json, read_json
from evalbot.files.source import Place, Source
from evalbot.files.validation import validated
from evalbot.files.values import utf8
from evalbot.records import Result

T = TypeVar("T")


def write_bytes(path: Path, data: bytes, mode: int | None = None) -> None:
    """`mode` is that of a user's own file. No run could make such a file again, so it is also synced to the disk."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            if mode is not None:
                draft.chmod(mode)
            file.write(data)
            if mode is not None:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise Unmeasured(f"{path}: cannot be written ({error.strerror}).") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    write_bytes(path, utf8(text))


def read_result(source: Source) -> Result:
    return read_stored(source, Result, "an evalbot result", newest=1)


def read_stored(source: Source, kind: type[T], noun: str, newest: int) -> T:
    return _validated(Place(source), read_json(source), kind, noun, newest)


def read_stored_lines(source: Source, kind: type[T], noun: str, newest: int) -> Iterator[T | Invalid]:
    for place, text in lines_of(source):
        try:
            yield _validated(place, parse_json(place, text), kind, noun, newest)
        except Invalid as error:
            yield error


def _validated(place: Place, data: Any, kind: type[T], noun: str, newest: int) -> T:
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise place.error(f"this is not {noun}, which has a `format` number. Check the path.")
    if version > newest:
        raise place.error(f"this has format {version}, from a newer evalbot. Upgrade to read it.")
    return validated(kind, data, place)
