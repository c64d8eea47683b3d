"""A past run as its readers see it, whichever of the two stored histories it comes from.

`history.py` reads the lines of `history.jsonl`, which keep each metric's mean. `runs.py` reads the data branch, which
keeps each case's score.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from evalbot.options import Number
from evalbot.records import Scoresheet


@dataclass(frozen=True, slots=True)
class RecordedMean:
    """The overall value of one metric and variant. `history.jsonl` stores it under these names."""

    variant: str | None
    metric: str
    value: Number
    direction: str
    scorer: str
    """The scorer's fingerprint."""


@dataclass(frozen=True, slots=True)
class RecordedRun:
    commit: str
    """Empty if the project had none."""
    at: str
    """When it was recorded, as in `2026-01-31T12:00:00Z`."""
    scores: Scoresheet = field(default_factory=dict)
    """Empty unless it comes from the data branch."""
    means: Sequence[RecordedMean] = ()
    """Empty unless it comes from `history.jsonl`."""
    cases_hash: str = ""
    """Differs between two runs whose `means` are over different cases."""
    dirty: bool = False
    """The working tree differed from `commit`."""


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
