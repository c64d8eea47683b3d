"""Turns a GitHub event into the job that it asks for."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasPath, BaseModel, Field, ValidationError

from evalbot.errors import Invalid, listing

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]


class PullRequest(BaseModel, frozen=True):
    """Compare a pull request with its base."""

    number: int = Field(validation_alias=AliasPath("pull_request", "number"))
    head_sha: Sha = Field(validation_alias=AliasPath("pull_request", "head", "sha"))
    base_ref: str = Field(validation_alias=AliasPath("pull_request", "base", "ref"))
    base_sha: Sha = Field(validation_alias=AliasPath("pull_request", "base", "sha"))
    """May lag behind the base branch."""


Job = PullRequest
JOBS: dict[str, type[Job]] = {"pull_request": PullRequest}


def choose_job(event_name: str, payload: Any) -> Job:
    if event_name == "pull_request_target":
        raise Invalid(
            "evalbot does not run on `pull_request_target`, which would hand your secrets to a fork's code. "
            "Use `on: pull_request`."
        )
    if event_name not in JOBS:
        raise Invalid(f"evalbot has no job for the `{event_name}` event. Run it on {listing(JOBS)}.")
    try:
        return JOBS[event_name].model_validate(payload)
    except ValidationError as error:
        fields = listing(".".join(map(str, problem["loc"])) or "object" for problem in error.errors())
        raise Invalid(f"The payload of the `{event_name}` event has no valid {fields}.") from None


def read_payload(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise Invalid(f"Cannot read the event at `{path}` (`GITHUB_EVENT_PATH`).", str(error)) from None
