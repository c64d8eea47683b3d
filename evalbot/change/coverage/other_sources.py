"""Asks where else in the repository a phrase or a name stands, since a sighting of it may be of that other place."""

from collections.abc import Callable

from evalbot.calls import BASE, HEAD
from evalbot.change.coverage import file_kinds
from evalbot.change.coverage.change import CutChange, EditedFile
from evalbot.change.coverage.passages import plain_words
from evalbot.change.coverage.version import LARGEST_FILE
from evalbot.files.disk import content
from evalbot.process.git import ask, fields

MOST_SEARCHES = 500
"""Each starts git. After so many, a phrase that needs another is not known to stand in one place."""


class OtherSources:
    def __init__(self, change: CutChange, is_read: Callable[[str, str], bool]) -> None:
        """`is_read` says whether a side read a file."""
        self._change = change
        self._is_read = is_read
        self._edited = {
            side: {file.versions[side].name: file.versions[side].data for file in change.files} for side in (BASE, HEAD)
        }
        self._with_word: dict[str, list[str]] = {}
        self._words: dict[tuple[str, str], str] = {}

    def has_once(self, side: str, file: EditedFile, phrase: str) -> bool:
        """Whether the file is the only source of a phrase among those that the side may have sent."""
        own = file.versions[side].name
        if self._words_of(side, own).count(f" {phrase} ") > 1:
            return False
        word = max(phrase.split(), key=lambda each: (each in self._with_word, len(each)))
        if word not in self._with_word and len(self._with_word) >= MOST_SEARCHES:
            return False
        others = self._files_with(side, word) - {own}
        return not any(f" {phrase} " in self._words_of(side, name) for name in others if self._may_be_sent(side, name))

    def names_elsewhere(self, side: str, file: EditedFile, name: str) -> bool:
        others = self._files_with(side, name) - {file.versions[side].name}
        return any(other.endswith(".py") and f" {name} " in self._words_of(side, other) for other in others)

    def _may_be_sent(self, side: str, name: str) -> bool:
        """Of an edited file it is known whether it was read. Any other may have been read unseen."""
        if self._is_read(side, name):
            return True
        return not (name in self._edited[side] or file_kinds.is_beside_the_app(name))

    def _files_with(self, side: str, word: str) -> set[str]:
        """The edited files, and the others that hold the word. Those are the same on both sides."""
        if word not in self._with_word:
            grep = ("grep", "-z", "--files-with-matches", "-I", "--untracked", "--fixed-strings", "-e", word)
            self._with_word[word] = fields(ask(self._change.top, *grep) or "")
        return {*self._with_word[word], *self._edited[side]}

    def _words_of(self, side: str, name: str) -> str:
        if (side, name) not in self._words:
            edited = self._edited[side]
            data = edited[name] if name in edited else content(self._change.top / name)
            self._words[side, name] = plain_words((data or b"")[: 10 * LARGEST_FILE].decode(errors="replace"))
        return self._words[side, name]
