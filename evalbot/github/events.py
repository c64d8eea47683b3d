"""Turns a GitHub event into the job that it asks for."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasPath, BaseModel, Field, ValidationError

from evalbot.errors import Invalid, listing

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]


@dataclass(frozen=True)
class Nothing:
    """An event of a kind that evalbot handles, but which asks for nothing."""

    reason: str


class Event(BaseModel, frozen=True):
    def idle(self) -> str | None:
        """Why this event asks for nothing, if it does not."""
        return None


class PullRequest(Event, frozen=True):
    """Compare a pull request with its base."""

    number: int = Field(validation_alias=AliasPath("pull_request", "number"))
    head_sha: Sha = Field(validation_alias=AliasPath("pull_request", "head", "sha"))
    base_ref: str = Field(validation_alias=AliasPath("pull_request", "base", "ref"))
    base_sha: Sha = Field(validation_alias=AliasPath("pull_request", "base", "sha"))
    """May lag behind the base branch."""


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


Work = PullRequest | Push | Scheduled
Job = Work | Nothing
JOBS: dict[str, type[Work]] = {
    "pull_request": PullRequest,
    "push": Push,
    "schedule": Scheduled,
    "workflow_dispatch": Scheduled,
}


def choose_job(event_name: str, payload: Any) -> Job:
    if event_name == "pull_request_target":
        raise Invalid(
            "evalbot does not run on `pull_request_target`, which would hand your secrets to a fork's code. "
            "Use `on: pull_request`."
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
