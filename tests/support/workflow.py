"""Plays the runner: checks a pull request out, and runs the action's real entry point against the fake."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support.events import merge_checkout, pull_request_event
from tests.support.project import EVALBOT, clean_environment


@dataclass
class Step:
    process: subprocess.Popen
    workspace: Path
    files: Path

    def wait(self):
        self.process.wait(timeout=300)
        return self

    @property
    def code(self):
        return self.process.returncode

    @property
    def log(self):
        return (self.files / "log").read_text()

    @property
    def summary(self):
        return (self.files / "summary").read_text()

    @property
    def outputs(self):
        return dict(line.split("=", 1) for line in (self.files / "output").read_text().splitlines())

    @property
    def result(self):
        return json.loads((self.workspace / self.outputs["result"]).read_text())


class Workflow:
    """Runs for pull request 1, from the branch `change` into `main`."""

    def __init__(self, github, folder):
        self.github = github
        self.project = github.project
        self.folder = folder
        self._count = 0

    def new_folder(self):
        self._count += 1
        path = self.folder / f"runner-{self._count}"
        path.mkdir()
        return path

    def checkout(self):
        return merge_checkout(self.project, self.new_folder(), origin=self.github.clone_url)

    def event(self, **changes):
        shas = {"head_sha": self.project.git("rev-parse", "change")}
        shas["base_sha"] = self.project.git("rev-parse", "main")
        return pull_request_event(self.github.repository, 1, **shas | changes)

    def start(self, workspace=None, event=None, program=EVALBOT, **env):
        """Start the step. `env` adds to, or replaces, what the runner would set."""
        workspace, files = workspace or self.checkout().root, self.new_folder()
        (files / "event.json").write_text(json.dumps(event or self.event()))
        for name in ("output", "summary"):
            (files / name).touch()
        runner = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": self.github.url,
            "GITHUB_SERVER_URL": self.github.url,
            "GITHUB_REPOSITORY": self.github.repository,
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_EVENT_PATH": str(files / "event.json"),
            "GITHUB_WORKSPACE": str(workspace),
            "GITHUB_RUN_ID": str(self._count),
            "GITHUB_RUN_ATTEMPT": "1",
            "GITHUB_OUTPUT": str(files / "output"),
            "GITHUB_STEP_SUMMARY": str(files / "summary"),
            "INPUT_GITHUB-TOKEN": self.github.token,
        }
        with (files / "log").open("w") as log:
            process = subprocess.Popen(
                [*program, "action"],
                cwd=workspace,
                env=clean_environment(**runner | env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return Step(process, workspace, files)

    def run(self, workspace=None, event=None, **env):
        step = self.start(workspace, event, **env).wait()
        assert "Traceback" not in step.log, step.log
        return step
