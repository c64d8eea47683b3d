"""The committed list of the pairs that someone has looked at and found harmless."""

import json
from dataclasses import asdict, dataclass

from evalbot.errors import Invalid
from evalbot.files.source import Source
from evalbot.files.stored import read_stored, write_text
from evalbot.suite.folders import CONTRADICTIONS_FILE
from evalbot.suite.model import Suite
from evalbot.tasks.audit.contradictions.pairs import Candidate

_KEPT_CHARS = 300


@dataclass(frozen=True, slots=True)
class Resolution:
    texts: tuple[str, str]
    """For whoever reads the file. The id is what counts."""
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class _Ledger:
    format: int = 1
    resolved: dict[str, Resolution]


def source(suite: Suite) -> Source:
    return Source.under(suite.root, suite.folder / CONTRADICTIONS_FILE)


def read(suite: Suite) -> dict[str, Resolution]:
    """By the pair's id. Raises `Invalid` for a damaged file."""
    if not source(suite).path.exists():
        return {}
    try:
        return read_stored(source(suite), _Ledger, "a ledger of contradictions", newest=1).resolved
    except Invalid as error:
        raise Invalid(f"{error.message}\nThe ledger is left as it is. Mend it, or restore it from git.") from None


def resolve(suite: Suite, pair: Candidate, reason: str) -> None:
    first, second = sorted(text[:_KEPT_CHARS] for text in pair.texts)
    resolved = read(suite) | {pair.id: Resolution((first, second), reason)}
    ledger = _Ledger(resolved=dict(sorted(resolved.items())))
    write_text(source(suite).path, json.dumps(asdict(ledger), indent=2, ensure_ascii=False) + "\n")
