"""The folder where evalbot keeps what belongs to one checkout, and not in git."""

from pathlib import Path

from evalbot.files.stored import write_text

STATE_FOLDER = ".evalbot"


def state_folder(root: Path) -> Path:
    return ignored_folder(root / STATE_FOLDER)


def ignored_folder(folder: Path) -> Path:
    """Make a folder that git ignores, with no edit to the user's `.gitignore`."""
    if not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", "*\n")
    return folder
