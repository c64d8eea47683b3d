"""The released versions of evalbot, taken from git."""

import subprocess
import sys

import pytest

from tests.support.tools import ROOT

FIRST = "d9a7e807b09d16ddf09451107fc5ae6878155d4d"
SECOND = "e6c2e4c4a8d4f35dc751bcaf999dfe9a1e2928be"


def command(commit, folder):
    """That of a release, unpacked in `folder`. It has today's libraries."""
    archive = subprocess.run(["git", "archive", commit, "evalbot", "templates"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the released commit, which this clone lacks")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    start = (
        f"import sys; sys.path.insert(0, {str(folder)!r}); import evalbot.cli as cli; "
        "assert cli.__file__.startswith(sys.path[0]); cli.main()"
    )
    return [sys.executable, "-I", "-c", start]
