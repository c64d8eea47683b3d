"""The action's inputs and the runner's facts, read once from the environment."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from evalbot.errors import Invalid
from evalbot.pipeline.request import Request
from evalbot.pipeline.shards.file import Shard
from evalbot.running.progress import Progress


@dataclass(frozen=True, kw_only=True)
class Settings:
    token: str = field(repr=False)
    anthropic_api_key: str = field(repr=False)
    suites: tuple[str, ...]
    name: str
    repository: str
    event_name: str
    event_path: Path
    workspace: Path
    api_url: str
    server_url: str
    sha: str
    """The commit that the event is about. Empty if the runner gave none."""
    ref: str
    """In full, as in `refs/heads/main`. Empty if the runner gave none."""
    run_id: str | None
    run_attempt: int
    workflow: str
    """The path of the workflow's file. Empty if the runner gave none."""
    output_path: Path | None
    summary_path: Path | None
    shard: Shard | None = None
    merge: str = ""
    """The folder of the shards' files, relative to the workspace."""
    history: bool = False
    blame: bool = False

    @property
    def slug(self) -> str:
        """The name, fit for a path and for an HTML comment. Different names keep different slugs."""
        return quote(self.name, safe="")

    @property
    def run_url(self) -> str | None:
        return self.url_of_run(self.run_id) if self.run_id else None

    def request(self, progress: Progress, head_commit: str | None = None) -> Request:
        """A run that is started again draws fresh samples."""
        fresh = self.run_attempt > 1
        history = self.name if self.history else None
        return Request(
            self.workspace, self.suites, {}, progress, head_commit, fresh=fresh, history=history, blame=self.blame
        )

    def url_of_run(self, run_id: int | str) -> str:
        return f"{self.server_url}/{self.repository}/actions/runs/{run_id}"

    def url_of_files(self, commit: str) -> str:
        """It also serves a fork's commit that is the head of a pull request."""
        return f"{self.server_url}/{self.repository}/blob/{commit}"


def read_settings(env: Mapping[str, str]) -> Settings:
    def given(name: str) -> str:
        # A container gets `INPUT_A-B`. Some shells drop such a name, so the host action sets `INPUT_A_B`.
        key = f"INPUT_{name.upper()}"
        return (env.get(key) or env.get(key.replace("-", "_")) or "").strip()

    def required(key: str) -> str:
        if not env.get(key):
            raise Invalid(f"`{key}` is not set. Outside GitHub Actions, use `evalbot compare`.")
        return env[key]

    def number(key: str) -> int:
        if not env[key].isdecimal():
            raise Invalid(f"`{key}` is not a whole number. Leave it as the runner sets it.")
        return int(env[key])

    def flag(name: str) -> bool:
        if given(name).lower() not in ("", "true", "false"):
            raise Invalid(f"The `{name}` input must be `true` or `false`.")
        return given(name).lower() == "true"

    def path(key: str) -> Path | None:
        return Path(env[key]) if env.get(key) else None

    if given("shard") and given("merge"):
        raise Invalid("A job has either the `shard` input or `merge`. Merge in a job of its own, after the shards.")
    return Settings(
        event_name=required("GITHUB_EVENT_NAME"),
        event_path=Path(required("GITHUB_EVENT_PATH")),
        repository=required("GITHUB_REPOSITORY"),
        token=_token(given("github-token")),
        anthropic_api_key=given("anthropic-api-key"),
        suites=tuple(given("suites").replace(",", " ").split()),
        name=_name(given("name") or "evalbot"),
        workspace=(path("GITHUB_WORKSPACE") or Path.cwd()).resolve(),
        api_url=(env.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/"),
        server_url=(env.get("GITHUB_SERVER_URL") or "https://github.com").rstrip("/"),
        sha=env.get("GITHUB_SHA", ""),
        ref=env.get("GITHUB_REF", ""),
        run_id=str(number("GITHUB_RUN_ID")) if env.get("GITHUB_RUN_ID") else None,
        run_attempt=number("GITHUB_RUN_ATTEMPT") if env.get("GITHUB_RUN_ATTEMPT") else 1,
        workflow=env.get("GITHUB_WORKFLOW_REF", "").partition("@")[0].split("/", 2)[-1],
        output_path=path("GITHUB_OUTPUT"),
        summary_path=path("GITHUB_STEP_SUMMARY"),
        shard=Shard.parse(given("shard")) if given("shard") else None,
        merge=given("merge"),
        history=flag("history"),
        blame=flag("blame"),
    )


def _token(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token):
        raise Invalid(
            "The `github-token` input is empty or is not a token. "
            "Check the name of the secret, or remove the input to use the workflow's own token."
        )
    return token


def _name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][ -~]{0,79}", name):
        raise Invalid(
            "The `name` input must be at most 80 ASCII characters on one line, the first a letter or a digit."
        )
    return name
