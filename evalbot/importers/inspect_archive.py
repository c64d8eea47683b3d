"""Inspect AI's `.eval` files: a zip of a log's header and samples."""

import io
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import jiter

from evalbot.errors import Invalid
from evalbot.files import limits
from evalbot.files.source import Source
from evalbot.importers import inspect_ai
from evalbot.importers.samples import Samples

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD)
_HEADERS = ("header.json", "_journal/start.json")
"""A run that was killed has only the second."""


def read(source: Source, data: bytes) -> Samples | None:
    """None for a zip of another kind."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            # A sample that was run again is in the archive twice, and the last one counts.
            members = {member.filename: member for member in archive.infolist()}
            if not (header := next((members[name] for name in _HEADERS if name in members), None)):
                return None
            samples = [
                member for name, member in members.items() if name.startswith("samples/") and not member.is_dir()
            ]
            sizes = [member.file_size for member in (header, *samples)]
            if max(sizes) > limits.FILE_BYTES or sum(sizes) > limits.UNPACKED_LOG_BYTES:
                raise Invalid(
                    f"{source.name}: unpacks to over the limit of {limits.UNPACKED_LOG_BYTES >> 20:,} MiB, "
                    f"or {limits.FILE_BYTES >> 20} MiB for one sample. Run fewer samples in each log."
                )
            values = _values(archive, [header, *samples])
            return inspect_ai.read(next(values) | {"samples": values})
    except (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(error) from None


def _values(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo]) -> Iterator[Any]:
    for member in members:
        if member.compress_type not in _METHODS:
            raise ValueError("unknown compression")
        data = bytearray()
        with archive.open(member) as file:
            # Small reads stop at the declared size, where one large read would first unpack all that is there.
            while chunk := file.read(4096):
                data += chunk
        yield jiter.from_json(bytes(data))
