"""The result of the last run on the command line, which `evalbot show` reads."""

from contextlib import suppress
from pathlib import Path

from evalbot.errors import Invalid, Unmeasured
from evalbot.files.source import Source
from evalbot.files.state import STATE_FOLDER, state_folder
from evalbot.files.stored import read_result, write_bytes
from evalbot.records import Result

_FILE = "result.json"


def keep(root: Path, result_json: bytes) -> None:
    """A convenience must not cost the verdict, but an older result must not pass for this one."""
    with suppress(OSError, Unmeasured):
        (root / STATE_FOLDER / _FILE).unlink(missing_ok=True)
        write_bytes(state_folder(root) / _FILE, result_json)


def recall(root: Path, given: Path | None = None) -> Result:
    path = root / STATE_FOLDER if given is None else given
    path = path / _FILE if path.is_dir() else path
    if given is None and not path.is_file():
        raise Invalid("There is no result yet. Run `evalbot run` or `evalbot compare`, or name one with --from.")
    return read_result(Source.under(root, path))
