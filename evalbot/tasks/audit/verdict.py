"""What an audit finds. A list of `Audit`s, as JSON, is `audit.json`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from evalbot.records import Usage

Outcome = Literal["CONFIRMED", "PARTIAL", "FAILED", "NOT USED"]
SEVERITIES = ("high", "medium", "low")


@dataclass(slots=True)
class Gap:
    """Its texts are plain sentences with names between backticks, and may quote users and models."""

    severity: Literal["high", "medium", "low"]
    message: str
    fix: str
    cases: list[str] = field(default_factory=list)
    detail: str | None = None
    """Shown in a fixed-width font."""


@dataclass(slots=True)
class Section:
    name: str
    result: Outcome
    evidence: str
    gaps: list[Gap] = field(default_factory=list)
    """The most urgent first. A report shows the first few."""
    data: Any = None
    """All that it found, for `audit.json`."""
    measured: bool = True
    """False where it failed because it could not be carried out."""
    shows_failing: bool = False
    """It saw the scorers reject a wrong output."""


@dataclass(slots=True, kw_only=True)
class Audit:
    name: str
    verdict: Literal["APPROVED", "REJECTED"]
    checks: list[Section]
    spent: Usage = field(default_factory=Usage)

    @property
    def exit_code(self) -> int:
        return 3 if not all(section.measured for section in self.checks) else int(self.verdict == "REJECTED")


def audit_of(name: str, checks: list[Section], spent: Usage) -> Audit:
    results = {section.result for section in checks}
    approved = "CONFIRMED" in results and "FAILED" not in results and any(section.shows_failing for section in checks)
    return Audit(name=name, verdict="APPROVED" if approved else "REJECTED", checks=checks, spent=spent)


def outcome(*, failed: bool, in_doubt: bool) -> Outcome:
    """The result of a check that was used."""
    if failed:
        return "FAILED"
    return "PARTIAL" if in_doubt else "CONFIRMED"
