"""The container action, as a job builds it from the Dockerfile."""

import pytest

from tests.packaging.container import BUILD, image_store
from tests.packaging.emulated_github import emulated_github
from tests.packaging.regression import check_regression_then_fix, pull_request_job
from tests.support import lfs
from tests.support.fake_github import FakeGitHub

# The group keeps these tests on one worker, which builds the image once.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("image")]

SUITE = {
    "evals/smoke/cases.jsonl": [{"id": "one", "input": "1", "expected": "1"}],
    "evals/smoke/suite.yaml": "target: {python: app.py:answer}\nscorers: [equals]\n",
}


@pytest.fixture(scope="module")
def image(source, tmp_path_factory):
    with image_store(tmp_path_factory.mktemp("containers")) as image:
        image.buildah(*BUILD, "--tag=evalbot", source)
        image.use("evalbot")
        yield image


@pytest.fixture
def judge(image, project, tmp_path):
    """Run the image on a pull request from `base` to `head`, and give how it ended and its comment."""

    def judge(base, head):
        project.commit(SUITE | base)
        project.branch(head)
        with FakeGitHub(project) as github:
            finished = image.run_job(pull_request_job(project, github, github.url, tmp_path / "job"))
        assert len(github.comments) == 1, finished.log
        return finished, github.comments[0]["body"]

    return judge


def test_a_regression_fails_and_a_second_push_edits_the_comment(shared, image, project, tmp_path):
    with emulated_github(project, tmp_path) as github:
        check_regression_then_fix(image.run_job, project, github, shared, tmp_path)


def test_a_job_that_builds_the_image_does_not_wait_for_bytecode(image):
    assert any(path.endswith("/evalbot/cli/__init__.py") for path in image.compiled_at_start())


def test_setup_installs_packages_that_evalbot_itself_could_not_live_with(judge):
    base = {
        "evals/smoke/suite.yaml": SUITE["evals/smoke/suite.yaml"] + "setup: pip install 'pydantic<2'\n",
        "app.py": "import pydantic\n\ndef answer(question):\n    return pydantic.VERSION[0]\n",
    }
    finished, _ = judge(base, {"click.py": "raise SystemExit('This shadowed a module of evalbot')\n"})

    assert finished.code == 0, finished.log
    assert finished.scores("equals") == (1, 1)


def test_the_base_gets_its_content_from_git_lfs(image, project, tmp_path):
    lfs.use_lfs(project).commit(lfs.PROJECT)
    project.branch(lfs.FEWER)
    with FakeGitHub(project) as github:
        job = pull_request_job(project, github, github.url, tmp_path / "job")
        lfs.with_content(project.at(job.workspace), project)
        finished = image.run_job(job)

    assert finished.code == 1, finished.log
    assert finished.scores("equals") == (1, 0.75)


def test_a_missing_module_points_to_setup_even_if_evalbot_has_its_own_copy(judge):
    app = "def answer(question):\n    return question\n"
    finished, comment = judge({"app.py": app}, {"app.py": "import tenacity\n" + app})

    assert (finished.code, finished.outputs["verdict"]) == (3, "error"), finished.log
    assert "tenacity" in comment
    assert "setup" in comment


def test_a_missing_program_points_to_the_host_action(judge):
    suite = "target: {command: node answer.js}\nscorers: [equals]\n"
    finished, comment = judge({"evals/smoke/suite.yaml": suite}, {"answer.js": "console.log(1)\n"})

    assert (finished.code, finished.outputs["verdict"]) == (3, "error"), finished.log
    assert "node" in comment
    assert "host action" in comment
