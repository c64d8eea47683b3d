"""The folder for one run's temporary files."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalbot.errors import Unmeasured
from evalbot.process import marks

GUEST = Path(__file__).parent / "guest"
SITE = GUEST / "site"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A new folder. It goes, with each process that has one of its marks, even if evalbot is killed."""
    try:
        folder = Path(tempfile.mkdtemp(prefix="evalbot-")).resolve()
    except OSError as error:
        raise Unmeasured(f"No temporary folder can be made ({error.strerror}). Check TMPDIR.") from None
    own = marks.of_run(str(folder))
    with subprocess.Popen(
        [sys.executable, "-I", "-S", GUEST / "janitor.py", folder, str(own.start), str(own.stop)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as janitor:
        try:
            yield folder
        finally:
            janitor.communicate()
