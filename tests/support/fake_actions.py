"""The fake GitHub's workflow runs, artifacts, reactions and collaborators."""

import io
import zipfile
from datetime import UTC, datetime, timedelta

from tests.support.fake_http import Reply, page, refusal, route

REPO = "/repos/{owner}/{repo}"
WORKFLOW = ".github/workflows/evalbot.yml"
DOWNLOADS = "/_downloads/"


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", compression) as writer:
        for name, content in files.items():
            writer.writestr(name, content)
    return archive.getvalue()


class FakeActions:
    """A mixin of `FakeGitHub`."""

    def __init__(self):
        self.runs = []
        """Dicts as GitHub gives them, oldest first. A re-run leaves one `queued`, with a higher `run_attempt`."""
        self.artifacts = []
        self.reactions = []
        """Pairs of a comment's id and a content."""
        self.permissions = {"maintainer": "write", "owner": "admin"}
        """By login. Anyone else may read, and None is an account that GitHub does not know."""
        self._archives = {}
        self._clock = datetime(2026, 1, 1, tzinfo=UTC)

    def now(self, **later):
        """The time, which each look moves on by a second, and by `later` (as for `timedelta`)."""
        self._clock += timedelta(seconds=1) + timedelta(**later)
        return self._clock.strftime("%Y-%m-%dT%H:%M:%SZ")

    def add_run(self, number=1, **changes):
        """A finished `pull_request` run for this pull request's current head."""
        pull, started = self._pull(number), self.now()
        head = pull["head"]
        run = {
            "id": next(self._ids),
            "path": WORKFLOW,
            "event": "pull_request",
            "status": "completed",
            "conclusion": "failure",
            "run_attempt": 1,
            "created_at": started,
            "run_started_at": started,
            "head_sha": head["sha"],
            "head_branch": head["ref"],
            "head_repository": head["repo"],
            "actor": pull["user"],
            "pull_requests": [{"number": number}] if head["repo"]["full_name"] == self.repository else [],
        }
        self.runs.append(run | changes)
        return self.runs[-1]

    def add_artifact(self, run, archive, name="evalbot", **changes):
        artifact = {"id": next(self._ids), "name": name, "size_in_bytes": len(archive), "expired": False}
        self.artifacts.append(artifact | {"created_at": self.now(), "workflow_run": {"id": run["id"]}} | changes)
        self._archives[artifact["id"]] = archive
        return self.artifacts[-1]

    def _run(self, run_id):
        return next((run for run in self.runs if run["id"] == int(run_id)), None)

    def _serve_download(self, request):
        if "authorization" in request.headers:
            self.violations.append("a token was sent to an artifact's download address")
        return Reply(200, self._archives[int(request.path.removeprefix(DOWNLOADS))])

    def _counted(self, request, key, items):
        reply = page(self.url, request, items)
        return Reply(200, {"total_count": len(items), key: reply.body}, reply.headers)

    @route("GET", REPO + "/actions/runs")
    def _list_runs(self, request):
        wanted = {key: request.query[key] for key in ("event", "head_sha") if key in request.query}
        runs = [run for run in reversed(self.runs) if all(run[key] == wanted[key] for key in wanted)]
        return self._counted(request, "workflow_runs", runs)

    @route("GET", REPO + "/actions/runs/{run_id}")
    def _get_run(self, request, run_id):
        return Reply(200, run) if (run := self._run(run_id)) else refusal(404, "Not Found")

    @route("POST", REPO + "/actions/runs/{run_id}/rerun", needs="actions")
    def _rerun(self, request, run_id):
        run = self._run(run_id)
        if run["status"] != "completed":
            return refusal(403, "This workflow is already running")
        run.update(status="queued", conclusion=None, run_attempt=run["run_attempt"] + 1, run_started_at=self.now())
        return Reply(201, {})

    @route("GET", REPO + "/actions/runs/{run_id}/artifacts")
    def _list_artifacts(self, request, run_id):
        artifacts = [each for each in self.artifacts if each["workflow_run"]["id"] == int(run_id)]
        return self._counted(request, "artifacts", artifacts)

    @route("GET", REPO + "/actions/artifacts/{artifact_id}/{archive_format}")
    def _download_artifact(self, request, artifact_id, archive_format):
        return Reply(302, b"", {"Location": f"{self.url}{DOWNLOADS}{artifact_id}?signature=made-up"})

    @route("GET", REPO + "/collaborators/{username}/permission")
    def _get_permission(self, request, username):
        permission = self.permissions.get(username, "read")
        return Reply(200, {"permission": permission}) if permission else refusal(404, "Not Found")

    @route("POST", REPO + "/issues/comments/{comment_id}/reactions", needs="pull-requests")
    def _react(self, request, comment_id):
        reaction = (int(comment_id), request.body["content"])
        if reaction in self.reactions:
            return Reply(200, request.body)
        self.reactions.append(reaction)
        return Reply(201, request.body)
