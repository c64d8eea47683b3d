"""Plays the runner for the default branch's jobs."""

from tests.support.events import checkout, example, overlay

BRANCH = "evalbot-baseline"
BASELINE = "evals/shout/baseline.json"
HISTORY = "evals/shout/history.jsonl"


class DefaultBranch:
    def __init__(self, workflow):
        self.workflow, self.github, self.project = workflow, workflow.github, workflow.project
        self.token = self.github.issue_token(writes=("contents", "pull-requests", "issues"))

    @property
    def pulls(self):
        return [pull for pull in self.github.pulls if pull["head"]["ref"].startswith(BRANCH)]

    def commit(self, branch, files, message="Change"):
        """A person's push."""
        self.project.git("checkout", "-q", branch)
        sha = self.project.commit(files, message)
        self.project.git("checkout", "-q", "main")
        return sha

    def merge(self, files, title="A change"):
        """Merge a new pull request with these files, and give its number."""
        name = f"topic-{len(self.github.pulls)}"
        self.project.git("branch", name, "main")
        self.commit(name, files)
        number = self.github.open_pull(name, title=title)["number"]
        self.github.merge_pull(number)
        return number

    def checkout(self, sha="main"):
        return checkout(self.project, self.workflow.new_folder(), sha, origin=self.github.clone_url).root

    def push(self, sha="main", before=None, workspace=None, **env):
        """The job for the push that put `sha` on `main`."""
        after, parent, *_ = *self.project.git("rev-list", "--parents", "-1", sha).split(), "0" * 40
        facts = {"ref": "refs/heads/main", "before": before or parent, "after": after}
        event = overlay(example("push", None), {**facts, "repository": {"default_branch": "main"}})
        return self._run("push", event, after, "main", workspace, env)

    def schedule(self, sha="main", **env):
        return self._run("schedule", {"schedule": "0 3 * * *"}, self.project.git("rev-parse", sha), "main", None, env)

    def dispatch(self, branch="main", **env):
        event = overlay(example("workflow_dispatch", None), {"repository": {"default_branch": "main"}})
        return self._run("workflow_dispatch", event, self.project.git("rev-parse", branch), branch, None, env)

    def _run(self, name, event, sha, branch, workspace, env):
        facts = {"GITHUB_EVENT_NAME": name, "GITHUB_SHA": sha, "GITHUB_REF": f"refs/heads/{branch}"}
        env = facts | {"INPUT_GITHUB-TOKEN": self.token} | env
        return self.workflow.run(workspace or self.checkout(sha), event, **env)
