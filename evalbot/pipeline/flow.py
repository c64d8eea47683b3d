"""Runs suites: alone, or against a base commit."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evalbot.errors import EvalbotError, Invalid, Unmeasured
from evalbot.pipeline import history
from evalbot.pipeline.baseline import read_baseline
from evalbot.pipeline.measure import Against, measure, unmeasured
from evalbot.pipeline.paths import skip_reason
from evalbot.pipeline.request import Request
from evalbot.process.git import commit_of
from evalbot.process.scratch import scratch_folder
from evalbot.process.tasks import wait_for
from evalbot.records import Result, SuiteResult, worst
from evalbot.redaction import redacted, secrets
from evalbot.running.checkout import Checkout
from evalbot.running.revisions import is_dirty, lay_out
from evalbot.suite.load import load, suite_file
from evalbot.suite.model import Suite

_FIRST_RUN = (
    "The base has no such suite, so this is its first run, and only `min`, `max` and `must_pass` apply. "
    "Comparisons begin once it is merged."
)
_NO_BASELINE = (
    "There is no baseline, so only `min`, `max` and `must_pass` apply. "
    "Make one with `evalbot baseline`, or use `evalbot compare`."
)


def run(request: Request, suites: Sequence[Suite] | None = None) -> Result:
    """The working tree against the rules and the baseline."""
    suites = request.load() if suites is None else suites
    baselines = [read_baseline(suite) for suite in suites]
    against = [Against(baseline=baseline, notes=() if baseline else (_NO_BASELINE,)) for baseline in baselines]
    return run_against(request, suites, against)


def run_against(request: Request, suites: Sequence[Suite], against: Sequence[Against]) -> Result:
    with scratch_folder() as scratch:
        return _each(request, suites, against, scratch, request.command("run"))


def compare(request: Request, base: str, suites: Sequence[Suite] | None = None) -> Result:
    """The working tree against the commit `base`."""
    suites = request.load() if suites is None else suites
    root = request.root.resolve()
    for suite in suites:
        if not suite.folder.is_relative_to(root):
            raise Invalid(f"The suite {suite.folder} is outside {root}, so it has no base. Use `evalbot run`.")
    with scratch_folder() as scratch:
        checkout = Checkout("base", lay_out(root, base, scratch / "base"), root, scratch, base)
        against = [_on_base(request, suite, checkout, base) for suite in suites]
        return _each(request, suites, against, scratch, request.command("compare", "--base", base[:12]))


def not_measured(error: EvalbotError) -> Result:
    """A result for a failure that came before any suite could run."""
    return result_of([replace(unmeasured("evalbot", error), title="This change")])


def result_of(suites: list[SuiteResult], command: str | None = None, required: Sequence[str] = ()) -> Result:
    result = Result(verdict=worst(suite.verdict for suite in suites), command=command, suites=suites)
    return redacted(result, secrets(required))


def _each(request: Request, suites: Sequence[Suite], against: Sequence[Against], scratch: Path, command: str) -> Result:
    root = request.root.resolve()
    commit = request.head_commit or commit_of(root, "HEAD")
    head = Checkout("head", root, root, scratch, commit, dirty=not request.head_commit and is_dirty(root))

    async def in_turn() -> list[SuiteResult]:  # two suites' services might clash
        return [
            await measure(suite, head, other, request.progress) for suite, other in zip(suites, against, strict=True)
        ]

    result = result_of(wait_for(in_turn()), command, [name for suite in suites for name in suite.spec.requires])
    try:
        history.remember(root, result)
    except (OSError, Unmeasured) as error:
        request.progress.say(f"This run is not in the history: {error}")
    return result


def _on_base(request: Request, suite: Suite, checkout: Checkout, base: str) -> Against:
    if reason := skip_reason(suite, base):
        return Against(skipped=reason)
    folder = checkout.root / suite.folder.relative_to(suite.root)
    if not suite_file(folder):
        return Against(notes=(_FIRST_RUN,))
    stored = blessed(replace(suite, root=checkout.root, folder=folder))
    try:
        return replace(stored, checkout=checkout, suite=load(checkout.root, folder, request.overrides))
    except Invalid as error:
        return replace(stored, failure=error)


def blessed(suite: Suite) -> Against:
    """The suite's baseline, where a damaged one must not stop the run that would mend it."""
    try:
        return Against(baseline=read_baseline(suite))
    except Invalid as error:
        return Against(notes=(f"The baseline was not used. {error.message.splitlines()[0]}",))
