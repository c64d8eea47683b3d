"""Commits, branches, pull requests and issues. Each call is retried, and none writes twice."""

from base64 import b64decode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any
from urllib.parse import quote

from github import UnknownObjectException
from pydantic import AliasPath, BaseModel, Field

from evalbot.github.client import Client
from evalbot.github.retrying import GitHubError, Unrelated, persist

_PAGE = 100
_LISTED_FILES = 300


class File(BaseModel):
    path: str = Field(validation_alias="filename")
    status: str
    blob: str | None = Field(validation_alias="sha")


class Commit(BaseModel):
    sha: str
    message: str = Field(validation_alias=AliasPath("commit", "message"))
    author: str | None = Field(None, validation_alias=AliasPath("author", "login"))
    first_parent: str | None = Field(None, validation_alias=AliasPath("parents", 0, "sha"))


class Comparison(BaseModel):
    """What a head has gained since it left a base."""

    merge_base: str = Field(validation_alias=AliasPath("merge_base_commit", "sha"))
    behind_by: int
    commits: list[Commit]
    """At most 250, the newest last."""
    files: list[File] = []

    @property
    def complete(self) -> bool:
        """Whether `files` is sure to hold them all."""
        return len(self.files) < _LISTED_FILES


class Issue(BaseModel):
    number: int
    url: str = Field(validation_alias="html_url")
    state: str
    title: str
    body: str | None = None


class Pull(Issue):
    head_ref: str = Field(validation_alias=AliasPath("head", "ref"))
    head_sha: str = Field(validation_alias=AliasPath("head", "sha"))
    merged_at: str | None = None


class Moved(Exception):
    """Someone else wrote to a branch after it was read."""


@dataclass(frozen=True)
class Repository:
    client: Client
    name: str
    """As in `owner/name`."""

    def compare(self, base: str, head: str) -> Comparison:
        return Comparison.model_validate(persist(lambda: self._call("GET", f"compare/{base}...{head}")))

    def compare_if_known(self, base: str, head: str) -> Comparison | None:
        """None if `base` is gone or shares no history with `head`, as may be after a forced push."""
        try:
            found = persist(lambda: self._find(f"compare/{base}...{head}"))
        except Unrelated:
            return None
        return Comparison.model_validate(found) if found else None

    def read(self, blob: str) -> str:
        content = persist(lambda: self._call("GET", f"git/blobs/{blob}"))["content"]
        return b64decode(content).decode(errors="replace")

    def commit(self, parent: str, files: Mapping[str, str], message: str) -> str:
        """A commit on no branch, so that one which a retry makes twice is never seen."""
        base = persist(lambda: self._call("GET", f"git/commits/{parent}"))["tree"]["sha"]
        entries = [{"path": path, "mode": "100644", "type": "blob", "content": text} for path, text in files.items()]
        tree = persist(lambda: self._call("POST", "git/trees", base_tree=base, tree=entries))["sha"]
        made = persist(lambda: self._call("POST", "git/commits", message=message, tree=tree, parents=[parent]))
        return str(made["sha"])

    def tip(self, branch: str) -> str | None:
        return persist(lambda: self._tip(branch))

    def move(self, branch: str, old: str | None, new: str, *, force: bool) -> None:
        """Point `branch` at `new`, or raise `Moved` if it is no longer at `old`."""

        def write() -> None:
            if self._expect(branch, old, new) == new:
                return
            if old is None:
                self._call("POST", "git/refs", ref=f"refs/heads/{branch}", sha=new)
            else:
                self._call("PATCH", f"git/refs/heads/{branch}", sha=new, force=force)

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
        found = persist(lambda: self._find(f"commits/{sha}/pulls")) or []
        return [pull for pull in map(Pull.model_validate, found) if pull.merged_at]

    def put_pull(self, branch: str, tip: str, base: str, title: str, body: str) -> Pull:
        """Make the one open pull request from `branch` say this, unless the branch has left `tip`."""

        def put() -> Pull:
            self._expect(branch, tip)
            pull = self._last_pull(branch)
            if pull is None or pull.state != "open":
                return Pull.model_validate(self._call("POST", "pulls", head=branch, base=base, title=title, body=body))
            if (pull.title, pull.body) != (title, body):
                self._call("PATCH", f"pulls/{pull.number}", title=title, body=body)
            return pull

        return persist(put)

    def close_pull(self, pull: Pull, tip: str, title: str, body: str) -> None:
        def close() -> None:
            self._expect(pull.head_ref, tip)
            self._call("PATCH", f"pulls/{pull.number}", title=title, body=body, state="closed")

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
                self._call("PATCH", f"issues/{issue.number}", title=title, body=body)
                return issue
            return Issue.model_validate(self._call("POST", "issues", title=title, body=body))

        return persist(put)

    def close_issue(self, issue: Issue, body: str) -> None:
        fields = {"body": body, "state": "closed", "state_reason": "completed"}
        persist(lambda: self._call("PATCH", f"issues/{issue.number}", **fields))

    def _issue(self, login: str, marker: str, state: str) -> Issue | None:
        for found in self._list("issues", creator=login, state=state):
            if "pull_request" not in found and (found.get("body") or "").startswith(marker):
                return Issue.model_validate(found)
        return None

    def _last_pull(self, branch: str) -> Pull | None:
        for state in ("open", "closed"):
            for found in self._list("pulls", head=f"{self.name.partition('/')[0]}:{branch}", state=state):
                return Pull.model_validate(found)
        return None

    def _tip(self, branch: str) -> str | None:
        found = self._find(f"git/ref/heads/{branch}")
        return str(found["object"]["sha"]) if found else None

    def _expect(self, branch: str, *tips: str | None) -> str | None:
        if (tip := self._tip(branch)) not in tips:
            raise Moved
        return tip

    def _list(self, path: str, **filters: str) -> Iterator[Any]:
        for page in count(1):
            items = self._call("GET", path, **filters, per_page=_PAGE, page=page)
            yield from items
            if len(items) < _PAGE:
                return

    def _find(self, path: str) -> Any:
        try:
            return self._call("GET", path)
        except UnknownObjectException:
            return None

    def _call(self, verb: str, path: str, /, **fields: Any) -> Any:
        # Not PyGithub's objects: lazy ones fetch outside `persist`, and send a ref's edit to the wrong path.
        query, body = (fields, None) if verb == "GET" else (None, fields)
        url = f"/repos/{self.name}/{quote(path)}"
        return self.client.requester.requestJsonAndCheck(verb, url, parameters=query, input=body)[1]
