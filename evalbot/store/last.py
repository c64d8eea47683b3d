"""The result of the last run on the command line, which `evalbot show` reads."""

from contextlib import suppress
from pathlib import Path

from evalbot.errors import Invalid, Unmeasured
from evalbot.files.source import Source
from evalbot.files.state import STATE_FOLDER, state_folder
from evalbot.files.stored import read_result, write_bytes
from evalbot.records import Result

_FILE = "result.json"


def forget(root: Path) -> None:
    """An older result must not pass for that of a run which is cut short."""
    with suppress(OSError):
        (root / STATE_FOLDER / _FILE).unlink()


def keep(root: Path, result_json: bytes) -> None:
    """A convenience must not cost the verdict."""
    with suppress(OSError, Unmeasured):
        write_bytes(state_folder(root) / _FILE, result_json)


def recall(root: Path, given: Path | None = None) -> Result:
    path = root / STATE_FOLDER if given is None else given
    path = path / _FILE if path.is_dir() else path
    if given is None and not path.is_file():
        raise Invalid("There is no result yet, or the last run gave none. Use `evalbot run`, or name one with --from.")
    return read_result(Source.under(root, path))
