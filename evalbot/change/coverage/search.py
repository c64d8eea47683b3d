"""Looks for a change's passages in the text that one side sent to models, or gave as answers."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from evalbot.change.coverage.change import EditedFile, Part
from evalbot.change.coverage.passages import plain_lines, plain_words
from evalbot.change.coverage.sightings import Sightings, key

MOST_CHARS = 32_000_000
"""Of distinct strings, on each side."""


class Texts:
    """The distinct strings in some JSON values."""

    def __init__(self) -> None:
        self.strings: set[str] = set()
        self.overflowed = False
        self._room = MOST_CHARS

    def add(self, value: object) -> None:
        waiting = [value]
        while waiting:
            item = waiting.pop()
            if isinstance(item, dict):
                waiting += item.values()
            elif isinstance(item, list | tuple):
                waiting += item
            elif isinstance(item, str) and item not in self.strings and not item.startswith("data:"):
                self._room -= len(item)
                self.overflowed = self._room < 0
                if not self.overflowed:
                    self.strings.add(item)


def found_in(read: Iterable[EditedFile], for_cases: Texts, otherwise: Texts) -> Sightings:
    """The phrases and traces of the files that were `read`. Only text that was sent `for_cases` has phrases."""
    exact = _Haystack(for_cases.strings, lower=False)
    loose = _Haystack(for_cases.strings | otherwise.strings, lower=True)
    found = Sightings(missed_calls=for_cases.overflowed or otherwise.overflowed)
    for file in read:
        parts = [part for some in file.parts for part in some if part.passage]
        for part in parts:
            assert part.passage
            found.traced |= {
                key(trace) for trace in part.passage.traces + part.passage.joints if loose.has_piece(trace)
            }
            found.sent |= {key(phrase) for phrase in part.passage.phrases if exact.has_words(phrase)}
        verbatim = {part.passage.verbatim for part in parts if part.passage and part.passage.verbatim}
        found.sent |= {key("verbatim", text) for text in verbatim if text in exact.lines}
        found.sent |= {key(phrase) for phrase in set(_landmarks(file, parts)) if exact.has_words(phrase)}
    return found


def landmarks_near(file: EditedFile, part: Part) -> list[str]:
    """Phrases of the same Python statement, or else of the same file."""
    return file.versions[part.side].landmarks(part.node.statement if part.node else None)


def _landmarks(file: EditedFile, parts: Iterable[Part]) -> Iterator[str]:
    places = {(part.side, part.node.statement if part.node else None): part for part in parts}
    for part in places.values():
        yield from landmarks_near(file, part)


class _Haystack:
    def __init__(self, strings: Iterable[str], lower: bool) -> None:
        self._strings = strings
        self._lower = lower

    def has_words(self, phrase: str) -> bool:
        return self._words.issuperset(phrase.split()) and f" {phrase} " in self._text

    def has_piece(self, phrase: str) -> bool:
        """Its first and last word may be joined to others, as to the value of a placeholder."""
        return self._words.issuperset(phrase.split()[1:-1]) and phrase in self._text

    @cached_property
    def lines(self) -> str:
        return "\0".join(map(plain_lines, self._strings))

    @cached_property
    def _text(self) -> str:
        text = "\n".join(map(plain_words, self._strings))
        return text.lower() if self._lower else text

    @cached_property
    def _words(self) -> set[str]:
        return set(self._text.split())
