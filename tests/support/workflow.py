"""Plays the runner: checks a pull request out, and runs the action's real entry point against the fake."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support import project as projects
from tests.support.events import checkout, comment_event, merge_checkout, pull_request_event, workflow_run_event
from tests.support.fake_actions import WORKFLOW
from tests.support.project import EVALBOT, Project, clean_environment


@dataclass
class Step:
    workspace: Path
    files: Path
    run: dict | None = None
    """For a `pull_request` event, its entry in `FakeGitHub.runs`."""
    process: subprocess.Popen | None = None
    code: int | None = None

    def wait(self):
        return self.end(self.process.wait(timeout=300))

    def end(self, code):
        self.code = code
        if self.run:
            self.run.update(status="completed", conclusion="failure" if code else "success")
        return self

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
        self._first_attempts = {}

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

    def start(self, workspace=None, event=None, program=EVALBOT, run=None, **env):
        """Start the step in a process of its own."""
        step, variables = self._step(workspace, event, run, env)
        with (step.files / "log").open("w") as log:
            step.process = subprocess.Popen(
                [*program, "action"],
                cwd=step.workspace,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return step

    def run(self, workspace=None, event=None, run=None, **env):
        step, variables = self._step(workspace, event, run, env)
        step.end(projects.run_main(["action"], step.workspace, variables, step.files / "log", step.files / "log"))
        assert "Traceback" not in step.log, step.log
        return step

    def _step(self, workspace, event, run, env):
        """A step and its variables. `env` adds to, or replaces, what the runner would set.

        A `pull_request` event gets a new entry in `FakeGitHub.runs`, unless `run` gives the one that it is part of.
        """
        workspace, files, event = workspace or self.checkout().root, self.new_folder(), event or self.event()
        if run is None and env.get("GITHUB_EVENT_NAME", "pull_request") == "pull_request":
            head = event["pull_request"]["head"]["sha"]
            run = self.github.add_run(event["number"], head_sha=head, status="in_progress", conclusion=None)
            self._first_attempts[run["id"]] = (workspace, event, env)
        (files / "event.json").write_text(json.dumps(event))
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
            "GITHUB_RUN_ID": str(run["id"] if run else self._count),
            "GITHUB_RUN_ATTEMPT": str(run["run_attempt"] if run else 1),
            "GITHUB_WORKFLOW_REF": f"{self.github.repository}/{WORKFLOW}@refs/heads/main",
            "GITHUB_OUTPUT": str(files / "output"),
            "GITHUB_STEP_SUMMARY": str(files / "summary"),
            "INPUT_GITHUB-TOKEN": self.github.token,
        }
        return Step(workspace, files, run), clean_environment(**runner | env)

    def comment(self, body, login="maintainer", number=1, **env):
        """Someone comments on the pull request, and the job for comments runs."""
        return self.hear(self.github.add_comment(number, body, login), **env)

    def hear(self, comment, **env):
        """The job for comments runs for this one. It has no checkout."""
        event = comment_event(self.github.repository, comment)
        token = {"INPUT_GITHUB-TOKEN": self.github.issue_token(writes=("actions", "pull-requests"))}
        return self.run(self.new_folder(), event, GITHUB_EVENT_NAME="issue_comment", **token | env)

    def rerun(self, **env):
        """Play the one re-run that is queued: the same commit and event, in a new checkout."""
        [run] = [run for run in self.github.runs if run["status"] == "queued"]
        workspace, event, first_env = self._first_attempts[run["id"]]
        commit = Project(workspace).git("rev-parse", "HEAD")
        clone = checkout(Project(workspace), self.new_folder(), commit, origin=self.github.clone_url)
        return self.run(clone.root, event, run=run, **first_env | env)

    def relay(self, run, **env):
        """The `workflow_run` job runs for this finished run. It has no checkout."""
        event = workflow_run_event(self.github.repository, run)
        return self.run(self.new_folder(), event, GITHUB_EVENT_NAME="workflow_run", **env)
