"""Third-party programs and files. `.ci/tools` installs them; a test that lacks one is skipped."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"


def program(name):
    folders = [TOOLS / "conda" / "bin", TOOLS / "venv" / "bin", os.environ["PATH"]]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return found or pytest.skip(f"needs {name}, which .ci/tools installs")


def installed(name):
    """A file or folder under `.tools`."""
    if not (TOOLS / name).exists():
        pytest.skip(f"needs .tools/{name}, which .ci/tools installs")
    return TOOLS / name


def run(*command, check=True, **options):
    """Run a program to its end. `stdout` of the result holds both of its streams."""
    done = subprocess.run(
        [str(part) for part in command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
        **options,
    )
    assert not check or done.returncode == 0, done.stdout
    return done
