"""The parts of GitHub's answers that evalbot reads."""

from datetime import datetime
from typing import Any

from pydantic import AliasPath, BaseModel, Field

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


class Divergence(BaseModel):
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
    head_repository: str | None = Field(None, validation_alias=AliasPath("head", "repo", "full_name"))
    base_sha: str = Field(validation_alias=AliasPath("base", "sha"))
    author: str | None = Field(None, validation_alias=AliasPath("user", "login"))
    merged_at: str | None = None
    merge_commit: str | None = Field(None, validation_alias="merge_commit_sha")


class Comment(BaseModel):
    id: int
    url: str = Field(validation_alias="html_url")
    author: str | None = Field(None, validation_alias=AliasPath("user", "login"))
    body: str = ""
    updated_at: datetime


class WorkflowRun(BaseModel):
    id: int
    path: str
    status: str | None
    conclusion: str | None
    head_sha: str
    head_branch: str | None
    head_repository: str | None = Field(None, validation_alias=AliasPath("head_repository", "full_name"))
    pull_requests: list[dict[str, Any]] | None
    run_attempt: int = 1
    created_at: datetime
    run_started_at: datetime


class Artifact(BaseModel):
    id: int
    name: str
    expired: bool
    created_at: datetime
