"""The pull request comment, in as much detail as fits."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from evalbot.errors import counted, joined
from evalbot.records import Result, SuiteResult
from evalbot.report import blame, coverage, escape, facts, folding, numbers, order, sentences, summary, tables, values
from evalbot.report.section import Detail, Section, section_of
from evalbot.templating import environment

if TYPE_CHECKING:
    from jinja2 import Environment

COMMENT_BYTES = 65_000


_VERDICT_ONLY = Detail(suites=0, sentences=0, chars=0, rows=0, columns=0, category_tables=0, cards=0)


def comment(
    result: Result, *, limit: int = COMMENT_BYTES, report_url: str | None = None, files_url: str | None = None
) -> str:
    """The comment, without its hidden marker, in at most `limit` bytes of UTF-8.

    `files_url` is the address of the head commit's files, with which lines become links.
    """
    steps = list(_steps(limit, len(result.suites)))
    whole = [section_of(suite, steps[0].cards, alone=len(result.suites) == 1) for suite in order.ranked(result)]
    verdict = summary.overall(result)
    gaps = coverage.gaps(result.suites, green=verdict == "pass", files_url=files_url)
    context = {
        "verdict": verdict,
        "icon": summary.icon(verdict, result.suites),
        "title": whole[0].title if len(whole) == 1 else summary.tally(result),
        "suites": len(whole),
        "total": sum(facts.case_count(suite) for suite in result.suites),
        "command": result.command,
        "blame_command": _blame_command(result),
        "acceptable": any(map(_has_acceptable_finding, result.suites)),
        "only_yardstick": _fails_only_by_yardstick(result),
        "report_url": report_url and quote(report_url, safe="%/:?#&=+@,;"),
    }
    template = _environment().get_template("comment.md.j2")
    for detail in steps:
        passed = detail if detail.passed or len(whole) == 1 else _VERDICT_ONLY
        shown = [s.within(passed if s.suite.verdict == "pass" else detail) for s in whole[: detail.suites]]
        pieces = template.generate(
            **context,
            sections=shown,
            gaps=gaps if detail.chars else coverage.CoverageNotes(),
            chars=detail.chars,
            left_out=_left_out(whole, shown),
            legend=tables.legend(c for s in shown for table in s.tables for c in table.cells.values()),
        )
        if body := _fitting(pieces, limit):
            return body
    return summary.WORDS[verdict].capitalize()[: max(limit, 0)]


def render(template_name: str, **context: Any) -> str:
    """Render a template of `templates/`. It must pass each foreign string through a filter of `escape`."""
    return _environment().get_template(template_name).render(**context)


@cache
def _environment() -> "Environment":
    filters: list[Callable[..., object]] = [
        *(escape.text, escape.prose, escape.code, escape.cell, escape.fenced, escape.html, escape.clip),
        *(numbers.look, numbers.score, numbers.delta, values.ending, values.name),
        *(sentences.reason, sentences.blamed, sentences.acceptance, blame.causes, coverage.in_brief),
        *(sentences.changed_answers, sentences.same_scores, sentences.changed_by_chance),
        *(counted, folding.within_lines),
    ]
    renamed: dict[str, Callable[..., object]] = {
        "icon": summary.ICONS.__getitem__,
        "linked": _link,
        "block": folding.Block,
    }
    return environment({each.__name__: each for each in filters} | renamed)


def _link(place: coverage.ListedLines) -> str:
    name = escape.prose(place.name)
    return (f"[{name}]({place.url})" if place.url else name) + place.remark


def _has_acceptable_finding(suite: SuiteResult) -> bool:
    open_findings = (finding for finding in suite.findings if finding.counts and finding.breaches)
    return any(finding.kind == "yardstick" or suite.live_base for finding in open_findings)


def _fails_only_by_yardstick(result: Result) -> bool:
    """Whether all that fails is the change's own edit of how it is measured, which may well be meant."""
    counting = [finding for suite in result.suites for finding in suite.findings if finding.counts]
    return bool(counting) and all(finding.kind == "yardstick" and finding.breaches for finding in counting)


def _blame_command(result: Result) -> str | None:
    """The command with `--blame`, if that has a regression to explain and has not been tried."""
    words = (result.command or "").split()
    if words[1:2] != ["compare"] or "--blame" in words:
        return None
    if not any(suite.live_base and suite.verdict == "fail" for suite in result.suites):
        return None
    findings = [finding for suite in result.suites for finding in suite.findings]
    regressed = any(finding.is_regression for finding in findings)
    tried = any(finding.blame for finding in findings)
    return f"{result.command} --blame" if regressed and not tried else None


def _steps(limit: int, suites: int) -> Iterator[Detail]:
    """Less and less detail, the least useful going first."""
    room = min(max(limit // COMMENT_BYTES, 1), 10)
    detail = Detail(
        suites=suites,
        sentences=10 * room,
        chars=600 if room == 1 else 1_200,
        rows=30 * room,
        columns=10 * room,
        category_tables=10 * room,
        cards=10 * room,
    )
    yield detail
    while detail.cards > 10:
        yield (detail := detail._replace(cards=max(detail.cards // 2, 10)))
    yield (detail := detail._replace(chars=300, cards=5))
    yield (detail := detail._replace(passed=False))
    yield (detail := detail._replace(sentences=10, rows=15, columns=8, category_tables=1, cards=3))
    yield (detail := detail._replace(sentences=5, chars=150, category_tables=0, cards=0))
    yield (detail := detail._replace(sentences=2, rows=0))
    yield (detail := detail._replace(sentences=1, chars=0))
    while detail.suites:
        yield (detail := detail._replace(suites=detail.suites * 2 // 3))


def _left_out(whole: list[Section], shown: list[Section]) -> str:
    counts = Counter({"suite": len(whole) - len(shown)})
    for full, part in zip(whole, shown, strict=False):
        counts.update(full.contents - part.contents)
        counts["case"] += sum(full.kinds.values()) - len(part.cards)
    return joined([counted(count, noun) for noun, count in counts.items() if count])


def _fitting(pieces: Iterator[str], limit: int) -> str | None:
    """The text, or None as soon as it is too long, so that a step that cannot fit costs little."""
    body = bytearray()
    for piece in pieces:
        body += piece.encode()
        if len(body) > limit:
            return None
    return body.decode()
