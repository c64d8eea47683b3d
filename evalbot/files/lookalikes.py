"""Characters that come with pasted text, and look like the spaces and quotes of a file's syntax."""

import re
import unicodedata

BLANKS = "\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff"
QUOTES = "\u2018\u2019\u201c\u201d\u201e"
_CURLY_QUOTE = rf"(?:^|(?<=[:,;|\t\[{{-])) *([{QUOTES}])"
"""Where a value starts. Elsewhere it is most likely an apostrophe."""


def lookalike(text: str) -> str | None:
    """A sentence that names such a character in the text, and the fix."""
    if found := re.search(f"[{BLANKS}]", text):
        return f"There is {_named(found[0])}. Type a plain space in its place."
    if found := re.search(_CURLY_QUOTE, text):
        return f'There is a curly quote, {_named(found[1])}. Type a straight quote (") in its place.'
    return None


def stray_quote(text: str) -> str | None:
    """The same for a curly quote that ends a value which a straight one began."""
    found = re.search(r'"[^"\u201c\u201e]*(\u201d)\s*(?:[,;|:\]}]|$)', text)
    return lookalike(found[1]) if found else None


def _named(character: str) -> str:
    return f"U+{ord(character):04X} ({unicodedata.name(character).lower()})"
