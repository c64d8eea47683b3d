"""Compares two stored results, evalbot's or another tool's, running nothing."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from evalbot.calls import BASE, HEAD
from evalbot.errors import Invalid, Unmeasured, counted, listing
from evalbot.files.source import Source
from evalbot.files.spellings import composed, folded, in_one_spelling, spelling_notes, spellings
from evalbot.files.stored import read_result
from evalbot.files.values import parsed
from evalbot.gate.acceptance import BreachKeys
from evalbot.importers.base import Imported, assumptions, nothing_gated, scorer_of, ungated, with_ranges
from evalbot.importers.read import read_results
from evalbot.pipeline.conclusion import unmeasured
from evalbot.pipeline.flow import result_of
from evalbot.pipeline.loop import decide
from evalbot.pipeline.plan import Plan
from evalbot.process.tasks import wait_for
from evalbot.records import ROW_METRICS, Finding, Result, Run, SuiteResult
from evalbot.running.answers import Answers
from evalbot.running.sides import StoredSide
from evalbot.running.yardstick import Yardstick
from evalbot.store.model_swap import Swap, find_swap
from evalbot.store.pairing import Measured, alike, losses
from evalbot.suite.model import Suite

_NO_ROWS = "The head's file has no rows, so nothing was measured."


@dataclass(frozen=True, slots=True)
class _Read:
    """One suite of a file."""

    result: SuiteResult
    found: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """With `found`, what reading the file brought up."""
    models: set[str] = field(default_factory=set)
    imported: bool = False
    assumed: list[str] = field(default_factory=list)


def diff(base_file: Path, head_file: Path, suite: Suite | None = None) -> Result:
    """Each file's own run (its head), paired by suite and case, under `suite`'s rules or the default one."""
    bases, heads = _suites(base_file, suite, "base"), _suites(head_file, suite, "head")
    if len(bases) == len(heads) == 1:
        bases = dict(zip(heads, bases.values(), strict=True))
    plans = [_plan(bases.get(name), head, suite) for name, head in heads.items()]
    results = [wait_for(decide(plan, Answers(plan.sides))) for plan in plans]
    for name in bases.keys() - heads.keys():
        results.append(unmeasured(name, Unmeasured(f"This suite is in {base_file}, but not in {head_file}.")))
    flags = ["--suite", suite.name] if suite else []
    return result_of(results, shlex.join(["evalbot", "diff", str(base_file), str(head_file), *flags]))


def _suites(file: Path, suite: Suite | None, side: str) -> dict[str, _Read]:
    path = file / "result.json" if (file / "result.json").is_file() else file
    source = Source(path, str(path))
    if path.is_dir() or not _is_ours(source):
        tool = suite.tool if suite else None
        read = read_results(source, tool.key, tool.fields).directed(tool.direction) if tool else read_results(source)
        other = _imported(read, suite, side)
        return {other.result.name: other}
    suites = {result.name: _Read(result, notes=source.encoding_notes()) for result in read_result(source).suites}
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


def _imported(read: Imported, suite: Suite | None, side: str) -> _Read:
    name = suite.name if suite else read.tool
    result = SuiteResult(name, "pass", metrics=read.metrics, cases=read.cases, head=Run(rows=read.rows))
    found = [Finding("unmeasured", f"The {side} was not fully measured. {read.incomplete}")] if read.incomplete else []
    skips = f"The tool skipped {counted(len(read.skipped), 'case')} on the {side}: {listing(read.skipped)}."
    return _Read(
        result, found, read.notes + [skips] * bool(read.skipped), read.models, imported=True, assumed=read.assumed
    )


def _plan(base: _Read | None, head: _Read, given: Suite | None) -> Plan:
    """Two stored sides, and a yardstick with the head's cases and metrics."""
    new, files = head.result, [each for each in (head, base) if each]
    suite = replace((given or Suite.bare().but(blocking=new.blocking)).but(title=new.title), name=new.name, notes=())
    cases, respelled = in_one_spelling(new.cases, (name for rule in suite.spec.gate for name in rule.category))
    old, paired = _spelled_like(base.result, new) if base else (None, [])
    swap = find_swap(old.cases, new.cases, base.models, head.models) if base and old else Swap()
    as_written = old and _measured(old)
    old = old and replace(old, cases=swap.cases(old.cases), head=replace(old.head, rows=swap.rows(old.head.rows)))
    metrics = [metric for metric in with_ranges(new.metrics, old.metrics if old else ()) if metric not in ROW_METRICS]
    if relative := [metric.name for metric in metrics if metric.relative]:
        metrics = [metric for metric in metrics if not metric.relative]
        paired.append(f"Each file's {listing(relative)} is against a base of its own, so it is skipped, not passed.")
    found = [finding for each in files for finding in each.found]
    notes = [*dict.fromkeys([*(note for each in files for note in each.notes), *respelled, *paired, *swap.notes])]
    if head.imported:
        named = {name for rule in suite.spec.gate for name in rule.metric}
        notes += ungated(metrics, named) + assumptions(metrics, head.assumed)
        found += nothing_gated(metrics, named)
    before, after = old and _measured(old), _measured(new)
    rows = alike(before, after) if before else []
    if not (before and as_written):
        notes.append("The base's file has no such suite, so only `min`, `max` and `must_pass` apply.")
    elif not set.intersection(
        *({(r.case, r.variant, m) for r in some for m in r.scores} for some in (rows, after.rows))
    ):
        message = "No comparison was made: the files share no scored case with the same content, variant and scorer."
        found, rows = [*found, Finding("unmeasured", message)], []
    else:
        found += losses(before if swap.certain else as_written, after, BreachKeys())
    return Plan(
        StoredSide(HEAD, new.head, suite.variants),
        Yardstick(HEAD, suite, cases, stored_metrics=metrics, failure=None if new.head.rows else Unmeasured(_NO_ROWS)),
        StoredSide(BASE, replace(old.head, rows=rows)) if old and rows else None,
        findings=found if new.head.rows else head.found,
        notes=notes,
        judge=new.judge,
    )


def _measured(result: SuiteResult) -> Measured:
    ran = {row.case for row in result.head.rows}
    cases = {case.id: case.content() for case in result.cases if case.id in ran}
    tests = {case.id for case in result.cases if case.from_test}
    return Measured(cases, dict(map(scorer_of, result.metrics)), result.head.rows, tests)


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
