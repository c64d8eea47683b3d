"""The folder where evalbot keeps what belongs to one checkout, and not in git."""

from pathlib import Path

from evalbot.errors import Unmeasured
from evalbot.files.stored import write_text

STATE_FOLDER = ".evalbot"


def state_folder(root: Path) -> Path:
    return ignored_folder(root / STATE_FOLDER)


def ignored_folder(folder: Path) -> Path:
    """Make a folder that git ignores, with no edit to the user's `.gitignore`."""
    if not folder.exists() and folder.parent.exists() and not folder.parent.stat().st_mode & 0o222:
        raise Unmeasured(f"{folder.parent} is read-only.")  # the system would let root write there
    if not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", "*\n")
    return folder
