"""An audit for a terminal, and as the files that `--out` writes."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from evalbot.errors import counted, listing
from evalbot.files.stored import write_bytes, write_text
from evalbot.report import markdown
from evalbot.report.escape import clip, line, visible
from evalbot.report.plain import aligned, paid, paragraphs
from evalbot.report.values import SENTENCE
from evalbot.tasks.audit.noise import report as noise
from evalbot.tasks.audit.noise.assessment import Noise
from evalbot.tasks.audit.verdict import SEVERITIES, Audit, Gap

FILES = ("audit.json", "audit.md")
_GAPS_SHOWN, _GAPS_WRITTEN = 6, 100
"""Of each check."""
_DETAIL_CHARS = 1200
_INTERNAL: Any = {"suites": {"__all__": {"checks": {"__all__": {"shows_failing"}}}}}


def write(audits: Sequence[Audit], folder: Path) -> None:
    write_bytes(folder / FILES[0], to_json({"format": 1, "suites": audits}, indent=1, exclude=_INTERNAL) + b"\n")
    sections = [(audit, _title(audit), *_gaps(audit, _GAPS_WRITTEN), _noise(audit)) for audit in audits]
    write_text(folder / FILES[1], markdown.render("audit.md.j2", sections=sections, cases=_cases))


def text(audit: Audit) -> str:
    return paragraphs([_lines(audit)])


def _lines(audit: Audit) -> Iterator[str]:
    yield from (line(_title(audit)), "")
    yield from aligned([[section.name, section.result, line(section.evidence)] for section in audit.checks])
    gaps, more = _gaps(audit, _GAPS_SHOWN)
    for name, gap in gaps:
        yield from ("", f"[{gap.severity}] {name}: {line(clip(gap.message, SENTENCE))}")
        yield from [f"  {line(_cases(gap))}"] if _cases(gap) else []
        yield from (f"    {row}" for row in visible(clip(gap.detail or "", _DETAIL_CHARS)).splitlines())
        yield f"  Fix: {line(clip(gap.fix, SENTENCE))}"
    if more:
        yield from ("", f"… and {counted(more, 'more gap')}, which --out writes")
    if details := _noise(audit):
        yield from ("", details)


def _title(audit: Audit) -> str:
    results = {section.result for section in audit.checks}
    why = ""
    if audit.verdict == "REJECTED" and "FAILED" not in results:
        why = ", since nothing shows that it can fail" if "CONFIRMED" in results else ", since no check confirms it"
    return f"{'✅' if audit.verdict == 'APPROVED' else '❌'} {audit.name}: {audit.verdict}{why}{paid(audit.spent)}"


def _gaps(audit: Audit, most: int) -> tuple[list[tuple[str, Gap]], int]:
    """Those to show, the most severe first, and how many are left."""
    shown = [(section.name, gap) for section in audit.checks for gap in section.gaps[:most]]
    shown.sort(key=lambda each: SEVERITIES.index(each[1].severity))
    return shown, sum(len(section.gaps) for section in audit.checks) - len(shown)


def _cases(gap: Gap) -> str:
    unnamed = any(f"`{case}`" not in gap.message for case in gap.cases[:20])
    return f"Cases: {listing(gap.cases)}" if unnamed else ""


def _noise(audit: Audit) -> str:
    return "".join(noise.text(section.data) for section in audit.checks if isinstance(section.data, Noise))
