"""Compares two stored results, evalbot's or another tool's, running nothing."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from evalbot.errors import Invalid, Unmeasured, counted, listing
from evalbot.files.source import Source
from evalbot.files.spellings import composed, folded, in_one_spelling, spelling_notes, spellings
from evalbot.files.stored import read_result
from evalbot.files.values import parsed
from evalbot.gate.repeats import judge_stored
from evalbot.gate.verdict import Evidence, Gate, amended
from evalbot.pipeline.flow import result_of
from evalbot.pipeline.measure import unmeasured
from evalbot.records import Finding, Result, Run, SuiteResult, Variant
from evalbot.results.base import Imported, scorer_of, with_ranges
from evalbot.results.read import read_results
from evalbot.running.inspection import inspect
from evalbot.running.scoring import add_row_metrics
from evalbot.suite.model import ROW_METRICS, Suite


@dataclass(frozen=True, slots=True)
class _Side:
    result: SuiteResult
    found: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """With `found`, what reading the file brought up."""


def diff(base_file: Path, head_file: Path, suite: Suite | None = None) -> Result:
    """Each file's own run (its head), paired by suite and case, under `suite`'s rules or the default one."""
    bases, heads = _suites(base_file, suite, "base"), _suites(head_file, suite, "head")
    if len(bases) == len(heads) == 1:
        bases = dict(zip(heads, bases.values(), strict=True))
    results = [_compared(bases.get(name), head, suite) for name, head in heads.items()]
    for name in bases.keys() - heads.keys():
        results.append(unmeasured(name, Unmeasured(f"This suite is in {base_file}, but not in {head_file}.")))
    flags = ["--suite", suite.name] if suite else []
    return result_of(results, shlex.join(["evalbot", "diff", str(base_file), str(head_file), *flags]))


def _suites(file: Path, suite: Suite | None, side: str) -> dict[str, _Side]:
    path = file / "result.json" if (file / "result.json").is_file() else file
    source = Source(path, str(path))
    if path.is_dir() or not _is_ours(source):
        other = _imported(read_results(source), suite, side)
        return {other.result.name: other}
    suites = {result.name: _Side(result, notes=source.encoding_notes()) for result in read_result(source).suites}
    if suite and len(suites) > 1:
        suites = {name: result for name, result in suites.items() if name == suite.name}
    if not suites:
        raise Invalid(f"{path}: holds no run of {f'`{suite.name}`' if suite else 'any suite'}. Check the path.")
    return suites


def _is_ours(source: Source) -> bool:
    data = source.data()
    if re.match(rb'\s*{\s*"format"\s*:\s*\d', data):
        return True
    value = parsed(source.text()) if re.match(rb"\W{0,8}{", data) else None
    return isinstance(value, dict) and "suites" in value


def _imported(read: Imported, suite: Suite | None, side: str) -> _Side:
    name = suite.name if suite else read.tool
    result = SuiteResult(name, "pass", metrics=read.metrics, cases=read.cases, head=Run(rows=read.rows))
    found = [Finding("unmeasured", f"The {side} was not fully measured. {read.incomplete}")] if read.incomplete else []
    skips = f"The tool skipped {counted(len(read.skipped), 'case')} on the {side}: {listing(read.skipped)}."
    return _Side(result, found, read.notes + [skips] * bool(read.skipped))


def _compared(base: _Side | None, head: _Side, suite: Suite | None) -> SuiteResult:
    sides = [side for side in (head, base) if side]
    named = [name for rule in suite.spec.gate for name in rule.category] if suite else []
    cases, respelled = in_one_spelling(head.result.cases, named)
    old, paired = _spelled_like(base.result, head.result) if base else (None, [])
    result = _pair(old, replace(head.result, cases=cases), suite)
    notes = dict.fromkeys([*(note for side in sides for note in side.notes), *respelled, *paired])
    return amended(result, [finding for side in sides for finding in side.found], list(notes))


def _spelled_like(base: SuiteResult, head: SuiteResult) -> tuple[SuiteResult, list[str]]:
    """The base with the head's spelling of each id and variant, and a note if any changed."""
    ids = _counterparts({case.id for case in base.cases}, {case.id for case in head.cases}, composed)
    variants = _counterparts({r.variant or "" for r in base.head.rows}, {r.variant or "" for r in head.head.rows})
    if not (ids or variants):
        return base, []
    cases = [replace(case, id=ids.get(case.id, case.id)) for case in base.cases]
    rows = [
        replace(row, case=ids.get(row.case, row.case), variant=variants.get(row.variant or "", row.variant))
        for row in base.head.rows
    ]
    return replace(base, cases=cases, head=replace(base.head, rows=rows)), spelling_notes(ids, variants)


def _counterparts(old: set[str], new: set[str], key: Callable[[str], str] = folded) -> dict[str, str]:
    """For each name that only `old` has, its other spelling that only `new` has."""
    return {name: meant for name, meant in spellings(old - new, new - old, key).items() if meant in new}


def _pair(base: SuiteResult | None, head: SuiteResult, suite: Suite | None) -> SuiteResult:
    if not head.head.rows:
        return unmeasured(head.name, Unmeasured("The head's file has no rows, so nothing was measured."))
    known = {variant.label: variant for variant in suite.variants} if suite else {}
    labels = dict.fromkeys(row.variant for row in head.head.rows)
    own = [m for m in with_ranges(head.metrics, base.metrics if base else ()) if m not in ROW_METRICS]
    metrics = own + (suite.row_metrics() if suite else [])
    head = replace(head, metrics=metrics)
    like = _like(base, head) if base else None
    runs = [run for run in (head.head, like) if run]
    add_row_metrics([row for run in runs for row in run.rows], suite.row_metrics() if suite else [])
    evidence = Evidence(head.cases, metrics, [known.get(label) or Variant(label) for label in labels], head.head, like)
    alarms, notes = inspect(suite, head.head.rows) if suite else ([], [])
    result = judge_stored(head.name, evidence, suite.gate if suite else Gate(), alarms)
    found = []
    if base is None:
        notes.append("The base's file has no such suite, so only `min`, `max` and `must_pass` apply.")
    elif like is None or all(cell.delta is None for cell in result.cells):
        message = "No comparison was made: the files share no scored case with the same content, variant and scorer."
        found.append(Finding("unmeasured", message))
    else:
        found += _differences(base, head, like)
    blocking = suite.spec.blocking if suite else head.blocking
    return replace(amended(result, found, notes), title=head.title, judge=head.judge, blocking=blocking)


def _like(base: SuiteResult, head: SuiteResult) -> Run | None:
    """The base's run, less what was measured on other cases or by other scorers."""
    content = {case.id: case.content() for case in head.cases}
    cases = {case.id for case in base.cases if content.get(case.id) == case.content()}
    metrics = {name for name, _ in {*map(scorer_of, base.metrics)} & {*map(scorer_of, head.metrics)}}
    rows = [
        replace(row, scores={name: score for name, score in row.scores.items() if name in metrics})
        for row in base.head.rows
        if row.case in cases
    ]
    return replace(base.head, rows=rows) if any(row.scores for row in rows) else None


def _differences(base: SuiteResult, head: SuiteResult, like: Run) -> list[Finding]:
    """What the base measured and the head did not: it could hide a drop."""
    answered = {(row.case, row.variant) for row in head.head.rows} & {(row.case, row.variant) for row in like.rows}
    cases = list(dict.fromkeys(row.case for row in base.head.rows if (row.case, row.variant) not in answered))
    compared = {name for row in like.rows for name in row.scores} | {metric.name for metric in ROW_METRICS}
    metrics = dict.fromkeys(n for row in base.head.rows for n in row.scores if n not in compared)
    found = []
    if cases:
        message = f"The head's results lack, or have changed, {counted(len(cases), 'case')} of the base's."
        found.append(Finding("yardstick", message, cases))
    if metrics:
        found.append(Finding("yardstick", f"The head's results lack, or score differently, {listing(metrics)}."))
    return found
