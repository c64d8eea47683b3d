"""Scorers that compare an output with expected text."""

import re
import string
from collections import Counter
from typing import Any, Literal

from pydantic_core import from_json

from evalbot.errors import Invalid, Unscorable
from evalbot.files import limits
from evalbot.files.values import as_text, parsed, utf8
from evalbot.records import Case
from evalbot.scorers.base import Score
from evalbot.scorers.reference import ReferenceScorer, is_text, listed, quoted, same, texts

_PUNCTUATION = re.compile(
    f"[{re.escape(string.punctuation)}¡¿«»\u2010-\u2027\u3001-\u3003\u3008-\u3011\uff01-\uff0f\uff1a-\uff1f]"
)
# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+"  # slow to compile, so that is left to its first use
_ARTICLES = frozenset({"a", "an", "the"})


class Equals(ReferenceScorer[Any]):
    ignore_case: bool = False
    negate: bool = False

    @property
    def describes(self) -> bool:
        return self.negate

    def read(self, value: Any) -> Any:
        return parsed(value.strip()) if isinstance(value, str) else value

    def score(self, output: Any, case: Case) -> float:
        got, wanted = self.read(output), self.reference(case)
        # Two texts stay text, or version 1.10 would equal 1.1.
        if isinstance(got, str) != isinstance(wanted, str):
            got, wanted = self._spelled(got), self._spelled(wanted)
        return float(same(got, wanted, self.ignore_case) != self.negate)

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
        if not (isinstance(parts, list) and parts) or "value" in self.model_fields_set:
            return parts
        return ", ".join(map(as_text, parts)) if self.match == "all" else parts[0]

    def read(self, value: Any) -> list[str]:
        return texts(value)

    def score(self, output: Any, case: Case) -> float | Score:
        fold = str.casefold if self.ignore_case else str
        text, wanted = fold(_text(output)), self.reference(case)
        failed = [part for part in wanted if (fold(part) in text) == self.negate]
        if not failed or (self.match == "any" and len(failed) < len(wanted)):
            return 1.0
        more = f" and {len(failed) - 1:,} more" if len(failed) > 1 else ""
        return Score(0.0, f"{'contains' if self.negate else 'lacks'} {quoted(failed[0])}{more}")


class Regex(ReferenceScorer[re.Pattern[str]]):
    ignore_case: bool = False
    negate: bool = False

    @property
    def describes(self) -> bool:
        return True

    def read(self, value: Any) -> re.Pattern[str]:
        if not is_text(value):
            raise Invalid(f"the pattern must be text, not {quoted(value)}. In YAML, put it in single quotes.")
        try:
            return re.compile(as_text(value), re.IGNORECASE if self.ignore_case else 0)
        except (re.error, ValueError, OverflowError, RecursionError) as error:
            raise Invalid(f"{quoted(value)} is not a regular expression: {error}.") from None

    def score(self, output: Any, case: Case) -> float | Score:
        pattern, text = self.reference(case), _text(output)
        try:
            with limits.time_limit(limits.PATTERN_SECONDS):
                found = pattern.search(text)
        except TimeoutError:
            raise Unscorable(
                f"the pattern {quoted(pattern.pattern)} took over {limits.PATTERN_SECONDS:g} seconds. "
                "Look for a repeat inside a repeat, such as `(a+)+`."
            ) from None
        if found and self.negate:
            return Score(0.0, f"contains {quoted(found[0])}")
        return float(bool(found) != self.negate)


class F1(ReferenceScorer[list[str]]):
    """Word overlap with the closest expected answer, after SQuAD (Rajpurkar et al. 2016, section 6.1)."""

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
    words = re.findall(_WORD, _PUNCTUATION.sub("", text.casefold())) or text.split()
    return Counter([word for word in words if word not in _ARTICLES] or words)


def _labels(items: list[Any]) -> Counter[str]:
    return Counter(as_text(item).strip().casefold() for item in items)


def _text(output: Any) -> str:
    return "" if output is None else as_text(output)
