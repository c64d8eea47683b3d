"""Scorers that compare an output with expected text."""

import re
import string
from collections import Counter
from typing import Any, Literal

from pydantic_core import from_json

from evalbot.errors import Invalid, Unscorable
from evalbot.files import limits
from evalbot.files.values import MISSING, Alternatives, as_text, composed, folded, parsed, quoted, same, utf8
from evalbot.process.bounded import bounded
from evalbot.records import Case
from evalbot.scorers.base import Item, Score
from evalbot.scorers.reference import ReferenceScorer, is_text, listed, texts
from evalbot.scorers.words import words_of

_PUNCTUATION = f"[{re.escape(string.punctuation)}¡¿«»\u2010-\u2027\u3001-\u3003\u3008-\u3011\uff01-\uff0f\uff1a-\uff1f]"
_ARTICLES = frozenset({"a", "an", "the"})


class Equals(ReferenceScorer[Any]):
    takes_alternatives = True
    expects = "answer"

    ignore_case: bool = False
    negate: bool = False

    @property
    def describes(self) -> bool:
        return self.negate

    def read(self, value: Any) -> Any:
        return parsed(value.strip()) if isinstance(value, str) else value

    def score(self, output: Any, case: Case) -> float:
        if isinstance(output, str) and output == self.written(case):
            return float(not self.negate)
        got = self.read(output)
        wanted = self.references(case)
        if isinstance(got, list):  # a list can also be the whole of what is expected
            wanted.append(self.reference(case))
        return float(any(self._equal(got, each) for each in wanted) != self.negate)

    def check(self, case: Case) -> None:
        self.written(case)  # any value can be read

    def snapshot(self, item: Item) -> Any:
        written = self.expectation(item.case)
        return written if written is not MISSING and self.score(item.output, item.case) else self.read(item.output)

    def _equal(self, got: Any, wanted: Any) -> bool:
        # Two texts stay text, or version 1.10 would equal 1.1.
        if isinstance(got, str) != isinstance(wanted, str):
            got = self._spelled(got)
            wanted = self._spelled(wanted)
        return same(got, wanted, self.ignore_case)

    def _spelled(self, value: Any) -> Any:
        """The JSON value that a text spells: a CSV cell or a command has no other way to give 5 or true."""
        if not isinstance(value, str):
            return value
        try:
            return from_json(utf8(value.lower() if self.ignore_case else value), allow_inf_nan=False)
        except ValueError:
            return value


class Contains(ReferenceScorer[list[str]]):
    match: Literal["all", "any"] = "all"
    ignore_case: bool = False
    negate: bool = False
    """Applies to each text, so that a list is a list of things not to say."""

    @property
    def describes(self) -> bool:
        return self.negate

    def ideal(self, case: Case) -> Any:
        parts = super().ideal(case)
        if not (isinstance(parts, list) and parts) or self.has_value:
            return parts
        return parts[0] if self._any(case) else ", ".join(map(as_text, parts))

    def _any(self, case: Case) -> bool:
        return self.match == "any" or (not self.negate and isinstance(self.written(case), Alternatives))

    def read(self, value: Any) -> list[str]:
        return texts(value)

    def score(self, output: Any, case: Case) -> float | Score:
        fold = folded if self.ignore_case else composed
        text = fold(_text(output))
        wanted = self.reference(case)
        failed = [part for part in wanted if (fold(part) in text) == self.negate]
        if not failed or (len(failed) < len(wanted) and self._any(case)):
            return 1.0
        more = f" and {len(failed) - 1:,} more" if len(failed) > 1 else ""
        return Score(0.0, f"{'contains' if self.negate else 'lacks'} {quoted(failed[0])}{more}")


class Regex(ReferenceScorer[re.Pattern[str]]):
    takes_alternatives = True

    ignore_case: bool = False
    negate: bool = False

    @property
    def describes(self) -> bool:
        return True

    def read(self, value: Any) -> re.Pattern[str]:
        if not is_text(value):
            raise Invalid(f"the pattern must be text, not {quoted(value)}. In YAML, put it in single quotes.")
        try:
            return re.compile(_composed_pattern(as_text(value)), re.IGNORECASE if self.ignore_case else 0)
        except (re.error, ValueError, OverflowError, RecursionError) as error:
            raise Invalid(f"{quoted(value)} is not a regular expression: {error}.") from None

    def score(self, output: Any, case: Case) -> float | Score:
        text = composed(_text(output))
        for pattern in self.references(case):
            try:
                found = bounded(_first_match, pattern, text)
            except TimeoutError:
                raise Unscorable(
                    f"the pattern {quoted(pattern.pattern)} took over {limits.PATTERN_SECONDS:g} seconds. "
                    "Look for a repeat inside a repeat, such as `(a+)+`."
                ) from None
            if found is not None:
                return Score(0.0, f"contains {quoted(found)}") if self.negate else 1.0
        return float(self.negate)


def _first_match(pattern: re.Pattern[str], text: str) -> str | None:
    return found[0] if (found := pattern.search(text)) else None


def _composed_pattern(pattern: str) -> str:
    """Form C replaces a few characters by others, which would move the end of a range. Those are escaped first."""

    def kept(end: re.Match[str]) -> str:
        return end[0] if composed(end[0]) == end[0] else f"\\U{ord(end[0]):08x}"

    return pattern if pattern.isascii() else composed(re.sub(r".(?=-)|(?<=-).", kept, pattern))


class F1(ReferenceScorer[list[str]]):
    """Word overlap with the closest expected answer, after SQuAD (Rajpurkar et al. 2016, section 6.1)."""

    expects = "answer"

    def snapshot(self, item: Item) -> Any:
        written = self.expectation(item.case)
        if written is not MISSING and self.score(item.output, item.case) == 1:
            return written
        return items if isinstance(items := listed(item.output), list) else _text(item.output).strip()

    def read(self, value: Any) -> list[str]:
        return texts(value)

    def score(self, output: Any, case: Case) -> float:
        wanted = self.reference(case)
        if isinstance(items := listed(output), list):
            return _f1(_labels(items), _labels(wanted))
        words = _words(_text(output))
        return max(_f1(words, _words(answer)) for answer in wanted)


def _f1(got: Counter[str], wanted: Counter[str]) -> float:
    return 2 * (got & wanted).total() / (got.total() + wanted.total())


def _words(text: str) -> Counter[str]:
    # SQuAD would leave nothing of an answer such as "A" or "?", and so find it equal to an empty one.
    words = words_of(re.sub(_PUNCTUATION, "", folded(text))) or composed(text).split()
    return Counter([word for word in words if word not in _ARTICLES] or words)


def _labels(items: list[Any]) -> Counter[str]:
    return Counter(folded(as_text(item).strip()) for item in items)


def _text(output: Any) -> str:
    return "" if output is None else as_text(output)
