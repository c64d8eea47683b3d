from collections.abc import Iterator
from pathlib import Path

import click

from evalbot.cli.shared import suites_argument
from evalbot.errors import EvalbotError, Invalid, counted


@click.command()
@suites_argument
def command(suites: tuple[str, ...]) -> None:
    """Show each metric's trend, the commits at which it moved, and the flaky cases."""
    from evalbot.pipeline.request import root_for
    from evalbot.report.escape import log
    from evalbot.report.plain import put
    from evalbot.report.trend import trend
    from evalbot.store import history
    from evalbot.store.recorded_run import RecordedRun
    from evalbot.suite.folders import HISTORY_FILE, find_suites, suite_name

    root = root_for(suites).resolve()

    def entries(path: Path) -> list[tuple[str, RecordedRun]]:
        lines = list(history.read(root, path))
        for fault in (line for line in lines if isinstance(line, Invalid)):
            _left_out(fault)
        return [line for line in lines if not isinstance(line, Invalid)]

    def trend_of(title: str, every: list[RecordedRun]) -> str:
        runs = history.by_ancestry(root, every)
        lines = [*trend(title, runs)] if runs else [f"{title}: no run of this branch"]
        if others := len(every) - len(runs):
            lines.append(f"  Not shown: {counted(others, 'run')} of another branch, or of an old commit again.")
        return "\n".join(lines)

    local = entries(history.local_path(root))
    for folder in find_suites(root, suites):
        name = suite_name(root, folder)
        histories = {
            f"{name} on the default branch": [run for _, run in entries(folder / HISTORY_FILE)],
            f"{name} in this checkout": [run for suite, run in local if suite == name],
        }
        blocks = [*(trend_of(title, runs) for title, runs in histories.items() if runs), *_recorded(root, folder)]
        put(log("\n\n".join(blocks) or f"{name} has no history yet. Each `evalbot run` adds to it.") + "\n")


def _recorded(root: Path, folder: Path) -> Iterator[str]:
    """The flaky cases, for each action that recorded the suite."""
    from evalbot.process.git import commit_of
    from evalbot.report.flaky import flaky
    from evalbot.store.branch import BRANCH, snapshot
    from evalbot.store.runs import DEFAULT_NAME, files_of, history_of
    from evalbot.suite.load import load

    if not ((branch := snapshot(root)) and (head := commit_of(root, "HEAD"))):
        return
    try:
        suite = load(root, folder, {})
        files = files_of(branch, suite)
    except EvalbotError as error:
        _left_out(f"the recorded runs: {error}")
        return
    for name, file in files.items():
        try:
            runs, metrics = history_of(branch, file, head).without_running(suite)
        except EvalbotError as error:
            _left_out(error)
            continue
        title = f"{suite.name} on {BRANCH}" + ("" if name == DEFAULT_NAME else f", recorded by {name}")
        none = f"{title}: no run is of this branch and of today's cases and scorers"
        yield "\n".join(flaky(title, runs, metrics)) if runs else none


def _left_out(fault: object) -> None:
    from evalbot.report.escape import log

    click.echo(log(f"evalbot: left out {fault}"), err=True)
