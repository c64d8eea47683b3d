import shutil

import pytest

from tests.support.project import Project
from tests.support.tools import ROOT, run

pytest.register_assert_rewrite("tests.packaging.regression")


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """This repository as a user would fetch it, were the working tree committed."""
    copy = Project(tmp_path_factory.mktemp("source"))
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (copy.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy.root / name)
    copy.commit()
    return copy.root
