import pytest

from tests.github.shouting import app, suite
from tests.support.fake_github import FakeGitHub
from tests.support.workflow import Workflow


@pytest.fixture
def github(project):
    with FakeGitHub(project) as fake:
        yield fake


@pytest.fixture
def workflow(github, project, tmp_path):
    """A workflow on a project whose `main` passes its suite."""
    project.commit(app() | suite())
    return Workflow(github, tmp_path)
