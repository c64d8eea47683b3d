"""Turns a GitHub event into the job that it asks for."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AliasPath, AwareDatetime, BaseModel, Field, ValidationError

from evalbot.errors import Invalid, listing

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]

DEPENDABOT = "dependabot[bot]"
_COMMAND_OR_MENTION = re.compile(
    r"""
      # A fenced block.
      ^\ {0,3} (?P<fence>(?P<mark>[`~])(?P=mark){2,}) (?!(?P=mark)) (?!(?<=`)[^\n]*`)
          .*? (?: ^\ {0,3} (?P=fence)(?P=mark)* [ \t]*$ | \Z )
    | <!-- .*? (?: --> | \Z )
    | <(?P<tag>pre|code|blockquote)\b .*? (?: </(?P=tag)> | \Z )
      # A quote, which runs on to a blank line or a fence.
    | ^\ {0,3} > .*? (?= \n[ \t]*$ | \n\ {0,3}(?:```|~~~) | \Z )
      # A code span, which may hold line breaks within its paragraph.
    | (?<!`) (?P<ticks>`+) (?!`) (?: (?! \n[ \t]*$ | \n\ {0,3}(?:```|~~~|>) ) . )+? (?<!`) (?P=ticks) (?!`)
    | ^/eval (?!\S) (?P<words>[^\n]*)
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL | re.IGNORECASE,
)


@dataclass(frozen=True)
class Nothing:
    """An event of a kind that evalbot handles, but which asks for nothing."""

    reason: str


class Event(BaseModel, frozen=True):
    def idle(self) -> str | None:
        """Why this event asks for nothing, if it does not."""
        return None


class Contribution(Event, frozen=True):
    """An event about code that may come from outside the repository."""

    repository: str | None = Field(None, validation_alias=AliasPath("repository", "full_name"))
    head_repository: str | None
    """None for a fork that was deleted."""
    actor: str | None

    @property
    def outsider(self) -> str | None:
        """Who proposes the code, if GitHub withholds the repository's secrets from them."""
        if self.head_repository != self.repository:
            return "the fork"
        return "Dependabot" if self.actor == DEPENDABOT else None


class PullRequest(Contribution, frozen=True):
    """Compare a pull request with its base."""

    number: int = Field(validation_alias=AliasPath("pull_request", "number"))
    head_sha: Sha = Field(validation_alias=AliasPath("pull_request", "head", "sha"))
    base_ref: str = Field(validation_alias=AliasPath("pull_request", "base", "ref"))
    base_sha: Sha = Field(validation_alias=AliasPath("pull_request", "base", "sha"))
    """May lag behind the base branch."""
    head_repository: str | None = Field(None, validation_alias=AliasPath("pull_request", "head", "repo", "full_name"))
    actor: str | None = Field(None, validation_alias=AliasPath("sender", "login"))


class MergeGroup(Event, frozen=True):
    """Compare an entry of the merge queue with its base."""

    head_sha: Sha = Field(validation_alias=AliasPath("merge_group", "head_sha"))
    base_sha: Sha = Field(validation_alias=AliasPath("merge_group", "base_sha"))
    head_ref: str = Field("", validation_alias=AliasPath("merge_group", "head_ref"))
    outsider: ClassVar[None] = None
    """The queue runs with the repository's secrets, whoever proposed the code."""

    @property
    def number(self) -> int | None:
        """The pull request that this entry adds. Those ahead of it in the queue are in its base already."""
        found = re.search(r"gh-readonly-queue/.+/pr-([0-9]+)-[0-9a-f]+$", self.head_ref)
        return int(found[1]) if found else None


class Command(Event, frozen=True):
    """Answer an `/eval` comment."""

    action: str
    number: int = Field(validation_alias=AliasPath("issue", "number"))
    pull_request: Any = Field(None, validation_alias=AliasPath("issue", "pull_request"))
    comment_id: int = Field(validation_alias=AliasPath("comment", "id"))
    body: str = Field(validation_alias=AliasPath("comment", "body"))
    written_at: AwareDatetime = Field(validation_alias=AliasPath("comment", "created_at"))
    login: str = Field(validation_alias=AliasPath("comment", "user", "login"))
    user_type: str = Field("User", validation_alias=AliasPath("comment", "user", "type"))

    def idle(self) -> str | None:
        if self.action != "created":
            return f"the comment was {self.action}, and only a new one counts"
        if self.pull_request is None:
            return "the comment is not on a pull request"
        if self.user_type == "Bot":
            return "the comment is a bot's"
        return "the comment has no `/eval` command" if command_in(self.body) is None else None


class FinishedRun(Contribution, frozen=True):
    """Post the result of a run that could not post it."""

    run_id: int = Field(validation_alias=AliasPath("workflow_run", "id"))
    attempt: int = Field(validation_alias=AliasPath("workflow_run", "run_attempt"))
    started_at: AwareDatetime = Field(validation_alias=AliasPath("workflow_run", "run_started_at"))
    event: str = Field(validation_alias=AliasPath("workflow_run", "event"))
    conclusion: str | None = Field(validation_alias=AliasPath("workflow_run", "conclusion"))
    head_sha: Sha = Field(validation_alias=AliasPath("workflow_run", "head_sha"))
    head_branch: str | None = Field(validation_alias=AliasPath("workflow_run", "head_branch"))
    head_repository: str | None = Field(
        None, validation_alias=AliasPath("workflow_run", "head_repository", "full_name")
    )
    actor: str | None = Field(None, validation_alias=AliasPath("workflow_run", "actor", "login"))

    def idle(self) -> str | None:
        if self.event != "pull_request":
            return f"the run was for a `{self.event}` event, not for a pull request"
        if self.conclusion not in ("success", "failure", "timed_out"):
            return f"the run did not finish (`{self.conclusion or 'in progress'}`)"
        if self.head_repository is None:
            return "the fork was deleted"
        return None if self.outsider else "the run was of this repository's own branch, and posts its own comment"


class Push(Event, frozen=True):
    """Update the baseline pull request."""

    ref: str
    before: Sha
    """All zeros for a new branch."""
    after: Sha
    default_branch: str = Field(validation_alias=AliasPath("repository", "default_branch"))

    def idle(self) -> str | None:
        if not self.after.strip("0"):
            return f"this push deleted `{self.ref}`"
        if self.ref != f"refs/heads/{self.default_branch}":
            return f"this push is to `{self.ref}`, and baselines follow `{self.default_branch}`"
        return None


class Scheduled(Event, frozen=True):
    """Run the whole suite, and keep the tracking issue."""

    default_branch: str | None = Field(None, validation_alias=AliasPath("repository", "default_branch"))
    """A `schedule` payload may lack it, but such a run is always on the default branch."""


Work = PullRequest | MergeGroup | Command | FinishedRun | Push | Scheduled
Job = Work | Nothing
JOBS: dict[str, type[Work]] = {
    "pull_request": PullRequest,
    "merge_group": MergeGroup,
    "issue_comment": Command,
    "workflow_run": FinishedRun,
    "push": Push,
    "schedule": Scheduled,
    "workflow_dispatch": Scheduled,
}


def choose_job(event_name: str, payload: Any) -> Job:
    if event_name == "pull_request_target":
        raise Invalid(
            "evalbot does not run on `pull_request_target`, which would hand your secrets to a fork's code. "
            "Use `on: pull_request`, and a `workflow_run` job to comment on forks (see docs/forks.md)."
        )
    if event_name not in JOBS:
        raise Invalid(f"evalbot has no job for the `{event_name}` event. Run it on {listing(JOBS)}.")
    try:
        job = JOBS[event_name].model_validate(payload)
    except ValidationError as error:
        fields = listing(".".join(map(str, problem["loc"])) or "object" for problem in error.errors())
        raise Invalid(f"The payload of the `{event_name}` event has no valid {fields}.") from None
    return Nothing(reason) if (reason := job.idle()) else job


def read_payload(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise Invalid(f"Cannot read the event at `{path}` (`GITHUB_EVENT_PATH`).", str(error)) from None


def command_in(body: str) -> str | None:
    """What follows the first `/eval` that starts a line of the author's own prose; None if there is none."""
    # With a personal token, evalbot's comments are a person's too.
    if body.startswith("<!-- evalbot"):
        return None
    found = (match["words"] for match in _COMMAND_OR_MENTION.finditer(body.replace("\r\n", "\n")))
    return next((words.strip() for words in found if words is not None), None)
