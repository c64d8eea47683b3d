"""The folder for one run's temporary files."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalbot.errors import Unmeasured

GUEST = Path(__file__).parent / "guest"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A new folder. It goes, with each process whose EVALBOT_RUN names it, even if evalbot is killed."""
    try:
        folder = Path(tempfile.mkdtemp(prefix="evalbot-")).resolve()
    except OSError as error:
        raise Unmeasured(f"No temporary folder can be made ({error.strerror}). Check TMPDIR.") from None
    with subprocess.Popen(
        [sys.executable, "-I", "-S", GUEST / "janitor.py", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as janitor:
        try:
            yield folder
        finally:
            janitor.communicate()
