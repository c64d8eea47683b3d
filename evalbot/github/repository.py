"""Commits, branches, pull requests and issues. Each call is retried, and none writes twice."""

from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass

from evalbot.github.client import Client
from evalbot.github.resources import Divergence, Issue, Pull
from evalbot.github.retrying import GitHubError, Unrelated, persist


class Moved(Exception):
    """Someone else wrote to a branch after it was read."""


@dataclass(frozen=True)
class Repository:
    client: Client

    def compare_if_known(self, base: str, head: str) -> Divergence | None:
        """None if `base` is gone or shares no history with `head`, as may be after a forced push."""
        try:
            found = persist(lambda: self.client.find(f"compare/{base}...{head}"))
        except Unrelated:
            return None
        return Divergence.model_validate(found) if found else None

    def read(self, blob: str) -> str:
        content = self.client.send("GET", f"git/blobs/{blob}")["content"]
        return b64decode(content).decode(errors="replace")

    def commit(self, parent: str, files: Mapping[str, str], message: str) -> str:
        """A commit on no branch, so that one which a retry makes twice is never seen."""
        base = self.client.send("GET", f"git/commits/{parent}")["tree"]["sha"]
        entries = [{"path": path, "mode": "100644", "type": "blob", "content": text} for path, text in files.items()]
        tree = self.client.send("POST", "git/trees", base_tree=base, tree=entries)["sha"]
        return str(self.client.send("POST", "git/commits", message=message, tree=tree, parents=[parent])["sha"])

    def tip(self, branch: str) -> str | None:
        return persist(lambda: self._tip(branch))

    def move(self, branch: str, old: str | None, new: str, *, force: bool) -> None:
        """Point `branch` at `new`, or raise `Moved` if it is no longer at `old`."""

        def write() -> None:
            if self._expect(branch, old, new) == new:
                return
            if old is None:
                self.client.call("POST", "git/refs", ref=f"refs/heads/{branch}", sha=new)
            else:
                self.client.call("PATCH", f"git/refs/heads/{branch}", sha=new, force=force)

        try:
            persist(write)
        except GitHubError:
            # A race that is lost at the last moment comes back as a refusal like any other.
            if persist(lambda: self._expect(branch, old, new)) != new:
                raise

    def last_pull(self, branch: str) -> Pull | None:
        """The open pull request from `branch`, or else the newest."""
        return persist(lambda: self._last_pull(branch))

    def pulls_merged_by(self, sha: str) -> list[Pull]:
        found = persist(lambda: self.client.find(f"commits/{sha}/pulls")) or []
        return [pull for pull in map(Pull.model_validate, found) if pull.merged_at]

    def latest_closed(self) -> list[Pull]:
        """The hundred closed or merged pull requests that were updated last."""
        found = self.client.send("GET", "pulls", state="closed", sort="updated", direction="desc", per_page=100)
        return [Pull.model_validate(pull) for pull in found]

    def put_pull(self, branch: str, tip: str, base: str, title: str, body: str) -> Pull:
        """Make the one open pull request from `branch` say this, unless the branch has left `tip`."""

        def put() -> Pull:
            self._expect(branch, tip)
            pull = self._last_pull(branch)
            if pull is None or pull.state != "open":
                opened = self.client.call("POST", "pulls", head=branch, base=base, title=title, body=body)
                return Pull.model_validate(opened)
            if (pull.title, pull.body) != (title, body):
                self.client.call("PATCH", f"pulls/{pull.number}", title=title, body=body)
            return pull

        return persist(put)

    def close_pull(self, pull: Pull, tip: str, title: str, body: str) -> None:
        def close() -> None:
            self._expect(pull.head_ref, tip)
            self.client.call("PATCH", f"pulls/{pull.number}", title=title, body=body, state="closed")

        persist(close)

    def last_issue(self, marker: str) -> Issue | None:
        """This account's open issue that starts with `marker`, or else its newest."""
        login = self.client.login
        return persist(lambda: self._issue(login, marker, "open") or self._issue(login, marker, "closed"))

    def put_issue(self, marker: str, title: str, body: str) -> Issue:
        """Make this account's one open issue that starts with `marker` say this. `body` must start with it."""
        login = self.client.login

        def put() -> Issue:
            if issue := self._issue(login, marker, "open"):
                self.client.call("PATCH", f"issues/{issue.number}", title=title, body=body)
                return issue
            return Issue.model_validate(self.client.call("POST", "issues", title=title, body=body))

        return persist(put)

    def close_issue(self, issue: Issue, body: str) -> None:
        self.client.send("PATCH", f"issues/{issue.number}", body=body, state="closed", state_reason="completed")

    def _issue(self, login: str, marker: str, state: str) -> Issue | None:
        for found in self.client.each("issues", creator=login, state=state):
            if "pull_request" not in found and (found.get("body") or "").startswith(marker):
                return Issue.model_validate(found)
        return None

    def _last_pull(self, branch: str) -> Pull | None:
        owner = self.client.repository.partition("/")[0]
        for state in ("open", "closed"):
            for found in self.client.each("pulls", head=f"{owner}:{branch}", state=state):
                return Pull.model_validate(found)
        return None

    def _tip(self, branch: str) -> str | None:
        found = self.client.find(f"git/ref/heads/{branch}")
        return str(found["object"]["sha"]) if found else None

    def _expect(self, branch: str, *tips: str | None) -> str | None:
        if (tip := self._tip(branch)) not in tips:
            raise Moved
        return tip
