"""Shows one commit's result everywhere that GitHub has room for it.

No place depends on another: one that cannot be written costs a warning, and the exit code stands.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from evalbot.errors import EvalbotError
from evalbot.github import runner
from evalbot.github.client import Client, State, Status
from evalbot.github.retrying import ATTEMPTS, GitHubError
from evalbot.github.settings import Settings
from evalbot.records import Result
from evalbot.report import folder, markdown, terminal
from evalbot.report.summary import headline

RESULTS = Path("evalbot-results")
"""Not a dot folder, which actions/upload-artifact would skip."""
SUMMARY_LIMIT = 1_000_000
"""The runner drops a step's whole summary past 1 MiB."""
STATES: dict[int, State] = {0: "success", 1: "failure"}


@dataclass
class Check:
    settings: Settings
    client: Client
    sha: str
    number: int
    """The pull request that gets the comment."""

    @contextmanager
    def pending(self) -> Iterator[None]:
        """Mark the commit as being measured. If the block fails before it publishes, the status says so."""
        try:
            # Whatever fails here is told once, by the final status.
            with suppress(GitHubError):
                self._set_status("pending", "Running the evals")
            yield
        except BaseException as error:
            why = "the run was cancelled" if isinstance(error, KeyboardInterrupt) else "evalbot failed"
            # One attempt: the runner kills a cancelled step within ten seconds.
            with self._or_warn("set the status", needs="statuses: write"):
                self._set_status("error", f"Not measured: {why}", attempts=1)
            raise

    def publish(self, result: Result, exit_code: int) -> None:
        settings, line, url = self.settings, headline(result), None
        terminal.show(result)
        if exit_code:
            runner.annotate("error", settings.name, line)
        self._output("verdict", result.verdict)
        runner.append(settings.summary_path, markdown.comment(result, limit=SUMMARY_LIMIT))
        with self._or_warn("save the result"):
            self._output("result", self._save(result).as_posix())
        with self._or_warn("post the comment", needs="pull-requests: write"):
            text = markdown.comment(result, report_url=settings.run_url)
            url = self.client.put_comment(self.number, f"<!-- evalbot: {settings.slug} -->", text)
            self._output("comment-url", url)
        with self._or_warn("set the status", needs="statuses: write"):
            self._set_status(STATES.get(exit_code, "error"), line, url)

    def _save(self, result: Result) -> Path:
        workspace, place = self.settings.workspace, RESULTS / self.settings.slug
        folder.write(result, workspace / place)
        # Else a later step would take the results for a change to the working tree.
        (workspace / place / ".gitignore").write_text("*\n")
        return place / "result.json"

    def _output(self, name: str, value: str) -> None:
        runner.append(self.settings.output_path, f"{name}={value}")

    def _set_status(self, state: State, text: str, url: str | None = None, attempts: int = ATTEMPTS) -> None:
        status = Status(self.settings.name, state, text, url or self.settings.run_url)
        self.client.set_status(self.sha, status, attempts=attempts)

    @contextmanager
    def _or_warn(self, action: str, needs: str | None = None) -> Iterator[None]:
        try:
            yield
        except (EvalbotError, OSError) as error:
            advice = ""
            if isinstance(error, GitHubError) and error.denied:
                advice = f" The job needs `{needs}`, which a pull request from a fork never gets."
            runner.annotate("warning", self.settings.name, f"Could not {action}: {error}{advice}")
            runner.append(self.settings.summary_path, f"\n> [!WARNING]\n> evalbot could not {action}.{advice}")
