"""The words that a hunk changes in some text, and the phrases by which to know them in a request to a model.

Only words are compared. So quotes, indentation, line breaks and the joining of strings make no difference.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate, groupby
from typing import NamedTuple

LEAST_CHARS = 24
"""A shorter phrase turns up in requests by chance."""
_PHRASE_CHARS = (LEAST_CHARS, 48, 96, 192)
_LEAST_WORDS = 4
_MOST_LANDMARKS = 50

_MOST_PAIRS = 25_000_000
"""Of an old word and a new one, in a hunk. More are slow to align."""

# No pattern searches past the next place where it could begin, which would take quadratic time on a long line.
_ESCAPE = r"\\{1,8}[nrt]|\\{1,8}u[0-9a-fA-F]{4}|&#?\w+;"
_TAG = r"\{\{(?:(?!\{\{).)*?\}\}|\{%(?:(?!\{%).)*?%\}|\{#(?:(?!\{#).)*?#\}"
_PLACEHOLDER = rf"{_TAG}|\$\{{[^$}}\n]*\}}|\{{(?:\w[^{{}}\n]*)?\}}|%(?:\(\w+\))?[sdr]\b|\$[A-Za-z_]\w*"
_STRING_PREFIX = r"""(?<![\w'])(?:[rRbBuUfF]|[rR][fF]|[fF][rR])(?=["'])"""
_END_OF_STRING = r"""(?<!\\)["`]|(?<![\w\\])'|(?<!\\)'(?!\w)|^[ \t-]*+[\w.-]++ ?[:=](?=\s)"""
"""A quote that is no apostrophe, or a key at the start of a line."""

IN_TEXT = re.compile(rf"(?P<cut>{_PLACEHOLDER})|{_ESCAPE}|(?P<word>\w+)", re.DOTALL)
IN_PYTHON_STRING = re.compile(rf"(?P<cut>{_PLACEHOLDER})|{_ESCAPE}|{_STRING_PREFIX}|(?P<word>\w+)", re.DOTALL)
IN_CODE = re.compile(
    rf"(?P<cut>\$\{{[^$}}\n]*\}}|\{{\{{?[ \w.]*\}}?\}}|%[sdv]\b|{_END_OF_STRING})|{_ESCAPE}|(?P<word>\w+)", re.M
)
"""Each finds the words in one kind of file, and the cuts between which they are sent as they stand."""
_LABEL = re.compile(r"^[ \t]*+(?:\w++(?: \([^()\n]*\))?|:\w[\w ]*+):(?=\s)", re.M)
"""In a docstring, a heading such as `Args:`, or the name of a parameter."""
_IN_REQUEST = re.compile(rf"{_ESCAPE}|(\w+)")
_UNICODE_ESCAPE = re.compile(r"\\{1,8}u([0-9a-fA-F]{4})")


class TooLargeError(Exception):
    """Two versions differ in too much to be aligned in good time."""


def is_prose(text: str) -> bool:
    """Whether it reads as a sentence, and not as a name, a pattern or a number."""
    if len(text) < LEAST_CHARS and text.isascii():
        return False
    letters = sum(map(str.isalpha, text))
    spaced = len(text.split()) >= _LEAST_WORDS or (letters >= LEAST_CHARS // 3 and not text.isascii())
    return spaced and 2 * letters >= len("".join(text.split()))


def plain_words(text: str) -> str:
    """The form in which a phrase is looked for: the words alone, each between spaces."""
    return f" {' '.join(filter(None, _IN_REQUEST.findall(_unescaped(text))))} "


def plain_lines(text: str) -> str:
    """The form in which punctuation and line breaks are looked for: all but the space around each line."""
    return "\n".join(line.strip() for line in text.strip().split("\n"))


def between_labels(text: str, docstring: range) -> list[range]:
    """The pieces of a docstring. An SDK may take it apart, and send each in a field of its own."""
    labels = list(_LABEL.finditer(text, docstring.start, docstring.stop))
    starts = [docstring.start, *(label.end() for label in labels)]
    return list(map(range, starts, [*(label.start() for label in labels), docstring.stop]))


class Word(NamedTuple):
    text: str
    offset: int
    line: int
    """From 0."""
    run: int
    """The words of one run have no placeholder between them."""


class WordIndex:
    """The words of a file, or of some `spans` of it."""

    def __init__(self, text: str, syntax: re.Pattern[str], spans: Iterable[range] | None = None) -> None:
        line_starts = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
        self.words: list[Word] = []
        run = 0
        for span in [range(len(text))] if spans is None else spans:
            run += 1
            for match in syntax.finditer(text, span.start, span.stop):
                if match["cut"] or _UNICODE_ESCAPE.fullmatch(match[0]):
                    run += 1
                elif match["word"]:
                    self.words.append(Word(match[0], match.start(), bisect_right(line_starts, match.start()) - 1, run))

    def on_lines(self, lines: range) -> range:
        """The places in `words` of those on these lines."""
        first = bisect_right(self.words, lines.start - 1, key=lambda word: word.line)
        return range(first, bisect_right(self.words, lines.stop - 1, key=lambda word: word.line))

    def passages(self, changed: Iterable[int]) -> Iterator["Passage"]:
        """One for each line, and for each run in it, that has some of these words."""
        for _, group in groupby(changed, key=lambda place: (self.words[place].line, self.words[place].run)):
            places = list(group)
            run = self._runs[self.words[places[0]].run]
            words = [word.text for word in self.words[max(run.start, places[0] - 60) : min(run.stop, places[-1] + 60)]]
            start = min(places[0] - run.start, 60)
            yield Passage(words, start, start + places[-1] - places[0] + 1, self.words[places[0]].offset)

    def landmarks(self) -> list[str]:
        """Phrases from all over the text. If one of them is sent, then the text is a prompt."""
        step = max(8, len(self.words) // _MOST_LANDMARKS)
        starts = {*range(0, len(self.words), step), *[run.start for run in self._runs.values()][:_MOST_LANDMARKS]}
        return [phrase for passage in self.passages_at(sorted(starts)) for phrase in passage.phrases[:1]]

    def passages_at(self, places: Iterable[int]) -> Iterator["Passage"]:
        return (passage for place in places for passage in self.passages([place]))

    @cached_property
    def _runs(self) -> dict[int, range]:
        runs: dict[int, range] = {}
        for place, word in enumerate(self.words):
            runs[word.run] = range(runs[word.run].start if word.run in runs else place, place + 1)
        return runs


@dataclass(frozen=True)
class Passage:
    """Some changed words on one line, among the words that are sent with them."""

    words: Sequence[str]
    start: int
    stop: int
    offset: int
    """Of the first changed word, in its file."""
    verbatim: str = ""
    """The hunk's text, where no word of it is new. Then only its punctuation and line breaks show the change."""

    @property
    def is_prose(self) -> bool:
        return is_prose(" ".join(self.words))

    @cached_property
    def phrases(self) -> list[str]:
        """The changed words with ever more of those around them. To find one is a sign that the change was sent."""
        grown = (self._grown(chars, left, right) for chars in _PHRASE_CHARS for left, right in ((0, 1), (1, 0), (1, 1)))
        return [phrase for phrase in dict.fromkeys(grown) if _weight(phrase) >= LEAST_CHARS]

    @cached_property
    def traces(self) -> list[str]:
        """Short pieces in lower case. If none is found, the change was not sent, not even in another form."""
        if self.stop - self.start >= _LEAST_WORDS:
            pieces = [(self.start, self.start + _LEAST_WORDS), (self.stop - _LEAST_WORDS, self.stop)]
        else:
            pieces = [(self.start - 2, self.stop), (self.start, self.stop + 2)]
            pieces = [(start, stop) for start, stop in pieces if start >= 0 and stop <= len(self.words)]
        return [" ".join(self.words[start:stop]).lower() for start, stop in pieces or [(0, len(self.words))]]

    @cached_property
    def joints(self) -> list[str]:
        """Traces of the places where whole phrases that are new meet the words around them."""
        if self.stop - self.start < _LEAST_WORDS:
            return []
        edges = [edge for edge in (self.start, self.stop) if 0 < edge < len(self.words)]
        return [" ".join(self.words[max(0, edge - 2) : edge + 2]).lower() for edge in edges]

    def _grown(self, chars: int, left: int, right: int) -> str:
        start, stop = self.start, self.stop
        while _weight(" ".join(self.words[start:stop])) < chars:
            wider = max(0, start - left), min(len(self.words), stop + right)
            if wider == (start, stop):
                break
            start, stop = wider
        return " ".join(self.words[start:stop])


def changed_passages(old: WordIndex, new: WordIndex, lines: tuple[range, range]) -> tuple[list[Passage], list[Passage]]:
    """What a hunk removes from the old text, and what it puts in the new.

    A few words that go from a run in which others come are part of that rewording, and no passage of their own.
    """
    before, after = old.on_lines(lines[0]), new.on_lines(lines[1])
    if len(before) * len(after) > _MOST_PAIRS:
        raise TooLargeError
    matcher = SequenceMatcher(None, [old.words[at].text for at in before], [new.words[at].text for at in after])
    opcodes = matcher.get_opcodes()
    added = [at for tag, _, _, start, stop in opcodes if tag != "equal" for at in after[start:stop]]
    reworded = {new.words[at].run for at in added}
    removed: list[int] = []
    for tag, start, stop, place, _ in opcodes:
        around = {new.words[at].run for at in after[max(0, place - 1) : place + 1]}
        if tag == "delete" and (stop - start >= _LEAST_WORDS or not around or not around <= reworded):
            removed += before[start:stop]
    return list(old.passages(removed)), list(new.passages(added))


def _weight(phrase: str) -> int:
    """In bytes, since a character of a script such as Chinese says as much as a few letters."""
    return len(phrase.encode(errors="replace"))


def _unescaped(text: str) -> str:
    """A request may hold JSON in a string, where each letter outside ASCII is spelled out."""
    return _UNICODE_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text) if "\\u" in text else text
