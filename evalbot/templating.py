"""Finds the files that ship with evalbot, and renders its own templates."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment


def shipped(path: str) -> Path:
    """A folder of the project, such as `templates`: beside the package in a clone, inside it in a wheel."""
    package = Path(__file__).parent
    inside = package / "_data"
    return (inside if inside.is_dir() else package.parent) / path


def environment(filters: Mapping[str, Callable[..., Any]]) -> "Environment":
    """A Jinja environment over `templates/`. It escapes nothing: each format brings its own filters."""
    from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined, __version__
    from jinja2.bccache import Bucket

    class _Compiled(FileSystemBytecodeCache):
        """Kept beside the templates, as Python keeps a module's, where the folder can be written."""

        def get_source_checksum(self, source: str) -> str:
            """A filter on a constant is compiled in, so a new install of evalbot compiles anew."""
            return super().get_source_checksum(f"{Path(__file__).stat().st_mtime_ns} {source}")

        def load_bytecode(self, bucket: Bucket) -> None:
            with suppress(OSError):
                super().load_bytecode(bucket)

        def dump_bytecode(self, bucket: Bucket) -> None:
            with suppress(OSError):
                Path(self.directory).mkdir(exist_ok=True)
                super().dump_bytecode(bucket)

    env = Environment(
        loader=FileSystemLoader(shipped("templates")),
        bytecode_cache=_Compiled(str(shipped("templates") / "__pycache__"), f"%s.{__version__}.cache"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    env.filters.update(filters)
    return env
