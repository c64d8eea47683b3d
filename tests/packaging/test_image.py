"""The container action: the Dockerfile, built by buildah and started as GitHub's runner starts it."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
import yaml

from tests.packaging.emulated_github import emulated_github
from tests.packaging.regression import Finished, check_regression_then_fix, pull_request_job
from tests.support import lfs
from tests.support.fake_github import FakeGitHub
from tests.support.tools import ROOT, installed, program, run

# The group keeps these tests on one worker, which builds the image once.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("image")]

AS_ROOT = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
RUNNER_UID = os.getuid() or 1001
# A package mirror may have a certificate that only this host trusts.
CERTIFICATES = "--volume=/etc/ssl/certs/ca-certificates.crt:/etc/ssl/certs/ca-certificates.crt:ro"
OUTPUT = re.compile(r"^([\w-]+)(?:=([^\n]*)|<<([^\n]+)\n(.*?)\n\3)$", re.MULTILINE | re.DOTALL)

SUITE = {
    "evals/smoke/cases.jsonl": [{"id": "one", "input": "1", "expected": "1"}],
    "evals/smoke/suite.yaml": "target: {python: app.py:answer}\nscorers: [equals]\n",
}


class Image:
    def __init__(self, store):
        # These settings need neither a daemon nor overlay mounts.
        self.command = [*AS_ROOT, "env", "BUILDAH_ISOLATION=chroot", program("buildah")]
        self.command += ["--storage-driver=vfs", f"--root={store}/images", f"--runroot={store}/state"]

    def buildah(self, *args, **options):
        return run(*self.command, *args, **options)

    def build(self, source, base):
        self.buildah("from", "--name=base", "scratch")
        self.buildah("add", "base", base, "/")
        self.buildah("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "base")
        self.buildah("commit", "--rm", "base", "localhost/base")
        self.buildah("build", "--pull-never", CERTIFICATES, "--build-arg=BASE=localhost/base", "-t", "evalbot", source)
        config = json.loads(self.buildah("inspect", "--type=image", "evalbot").stdout)["OCIv1"]["config"]
        self.entrypoint = config["Entrypoint"]

    def run_job(self, job):
        github = job.workspace.with_name(f"{job.workspace.name}-github")
        for name in ("home", "runner_temp", "workflow", "file_commands", "workspace"):
            (github / name).mkdir(parents=True)
        shutil.copytree(job.workspace, github / "workspace", dirs_exist_ok=True)
        (github / "workflow/event.json").write_text(json.dumps(job.event))
        for name in ("output", "summary"):
            (github / "file_commands" / name).touch()
        inputs = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
        env = job.env | {f"INPUT_{name.upper()}": spec["default"] for name, spec in inputs.items()}
        env |= {
            "INPUT_GITHUB-TOKEN": job.token,
            "CI": "true",
            "HOME": "/github/home",
            "RUNNER_TEMP": "/github/runner_temp",
            "GITHUB_ACTIONS": "true",
            "GITHUB_WORKSPACE": "/github/workspace",
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_EVENT_PATH": "/github/workflow/event.json",
            "GITHUB_OUTPUT": "/github/file_commands/output",
            "GITHUB_STEP_SUMMARY": "/github/file_commands/summary",
        }
        options = [CERTIFICATES, "--workingdir=/github/workspace"]
        options += [f"--volume={folder}:/github/{folder.name}" for folder in github.iterdir()]
        options += [f"--env={name}={value}" for name, value in env.items()]

        # The container's user is root and the checkout's owner is not, which git takes for an attack.
        run(*AS_ROOT, "chown", "-R", RUNNER_UID, github)
        self.buildah("from", "--pull-never", "--name=job", "evalbot")
        try:
            done = self.buildah("run", *options, "job", "--", *self.entrypoint, check=False)
        finally:
            self.buildah("rm", "job")
            run(*AS_ROOT, "chown", "-R", os.getuid(), github)

        written = (github / "file_commands/output").read_text()
        outputs = {name: line or block for name, line, _, block in OUTPUT.findall(written)}
        assert "result" in outputs and not Path(outputs["result"]).is_absolute(), done.stdout
        result = json.loads((github / "workspace" / outputs["result"]).read_text())
        summary = (github / "file_commands/summary").read_text()
        return Finished(done.returncode, done.stdout, outputs, summary, result)


@pytest.fixture(scope="module")
def image(source, tmp_path_factory):
    base, store = installed("base.tar"), tmp_path_factory.mktemp("containers")
    if AS_ROOT and run(program("sudo"), "--non-interactive", "true", check=False).returncode:
        pytest.skip("buildah needs root, or sudo without a password")
    image = Image(store)
    try:
        image.build(source, base)
        yield image
    finally:
        run(*AS_ROOT, "rm", "-rf", store)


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
