from pathlib import Path

import pytest

from tests.support.project import Project

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """Public data with known right values. It is not ours to commit, so it lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return SHARED


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
