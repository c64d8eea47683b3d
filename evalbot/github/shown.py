"""What `/eval accept` would take from a result, in a form small enough to hide in the comment."""

from collections.abc import Sequence

from pydantic import AwareDatetime, BaseModel, FiniteFloat

from evalbot.records import Finding, Result, SuiteResult
from evalbot.report.escape import clip, line

SHOWN_BYTES = 12_000
"""Some 300 to 500 breaches."""
_LISTED = 8
_SENTENCE = 200
_NAME = 40
_SPELT_OUT = {ord(sign): f"\\u{ord(sign):04x}" for sign in "<>@"}

Sizes = dict[str, FiniteFloat]
"""By the key of the breach."""


class Shown(BaseModel, frozen=True):
    """The findings that count against the comment's latest verdict."""

    acceptable: tuple[str, ...] = ()
    """In words."""
    firm: tuple[str, ...] = ()
    """Those that cannot be accepted, in words."""
    sizes: Sizes = {}
    barring: str | None = None
    """A suite that bars the pull request's author from accepting."""
    too_many: bool = False
    since: AwareDatetime | None = None
    """When these findings appeared, by GitHub's clock. None means at the comment's last edit."""


def shown(result: Result) -> Shown:
    counting = [(suite, finding) for suite in result.suites for finding in suite.findings if finding.counts]
    acceptable = [(suite, finding) for suite, finding in counting if finding.breaches]
    suites = {id(suite): suite for suite, _ in acceptable}.values()
    breaches = [each for _, finding in acceptable for each in finding.breaches]
    breaches += [each for suite in suites for each in suite.unsettled]
    found = Shown(
        acceptable=_in_words(acceptable),
        firm=_in_words([(suite, finding) for suite, finding in counting if not finding.breaches]),
        sizes={each.key: each.size for each in sorted(breaches, key=lambda each: each.size)},
        barring=next((_name(suite) for suite in suites if not suite.self_accept), None),
    )
    return found if len(hidden(found).encode()) <= SHOWN_BYTES else Shown(too_many=True)


def hidden(model: BaseModel) -> str:
    """JSON in which no text can close the HTML comment that holds it, or read as a tag or a mention."""
    return model.model_dump_json(exclude_none=True).translate(_SPELT_OUT)


def _in_words(findings: Sequence[tuple[SuiteResult, Finding]]) -> tuple[str, ...]:
    words = [f"`{_name(suite)}`: {clip(line(each.message), _SENTENCE)}" for suite, each in findings[:_LISTED]]
    rest = len(findings) - len(words)
    return (*words, f"And {rest:,} more.") if rest else tuple(words)


def _name(suite: SuiteResult) -> str:
    return clip(line(suite.name).replace("`", ""), _NAME)
