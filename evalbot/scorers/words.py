"""The words of a text, also in scripts that put no spaces between them."""

import re
from itertools import pairwise
from unicodedata import category

_CHARACTERS = "\u3040-\u30ff\u3400-\u9fff\ua000-\ua48f\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
"""Chinese, Japanese and Yi, in which one character says about as much as a word."""
_LETTERS = (
    "\u0e01-\u0e3a\u0e40-\u0e4e"  # Thai
    "\u0e81-\u0ece\u0edc-\u0edf"  # Lao
    "\u1000-\u103f\u104c-\u108f"  # Burmese
    "\u1780-\u17d3\u17d7"  # Khmer
    "\u1950-\u19c9\u1a20-\u1a7f\uaa80-\uaadd"  # the Tai scripts
    "\u1b00-\u1b4c\ua980-\ua9c0"  # Balinese and Javanese
)
"""Alphabets with no spaces, less their digits and punctuation."""
_BREAKS = "[\u0e4f\u0e5a\u0e5b\u0f04-\u0f14\u104a\u104b\u17d4-\u17d6\u200b]"
"""Their punctuation, the dot after each Tibetan syllable, and the space of no width."""
# These are slow to compile, so that is left to their first use.
_WORD = rf"([{_LETTERS}]+(?:\s+[{_LETTERS}]+)*)|([{_CHARACTERS}]|[^\s{_CHARACTERS}{_LETTERS}]+)"
_UNSPACED = f"[{_CHARACTERS}{_LETTERS}\u0f00-\u0fff]"


def words_of(text: str) -> list[str]:
    """Where only a dictionary could find the words, each pair of neighbouring letters stands for one.

    Single letters would not do, since any two sentences share most of theirs.
    """
    if text.isascii():
        return text.split()
    words: list[str] = []
    for letters, word in re.findall(_WORD, re.sub(_BREAKS, " ", text)):
        words += _pairs(letters) if letters else [word]
    return words


def is_unspaced(word: str) -> bool:
    return not word.isascii() and re.match(_UNSPACED, word) is not None


def _pairs(text: str) -> list[str]:
    """A letter keeps its vowel and tone marks. Spaces are a matter of taste in these scripts."""
    letters: list[str] = []
    for character in "".join(text.split()):
        if letters and category(character).startswith("M"):
            letters[-1] += character
        else:
            letters.append(character)
    return [first + second for first, second in pairwise(letters)] or letters
