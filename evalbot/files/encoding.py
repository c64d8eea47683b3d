"""Which encoding a user's file has."""

import codecs
import re

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# What other code pages turn into when read as Windows-1252: runs of accents, and symbols or capitals inside words.
_GARBLED = re.compile(
    r"[À-ÿ]{4}|\b[À-ÿ]{3}\b|[a-z][À-ÖØ-ÞŠŽŒŸ](?![A-Z])|[ƒ\u02c6\u02dc¤¦¨¯\u00b8]"
    r"|[A-Za-z][\u201a„†‡‰£¥§¬±³¹¼¾¿][a-z]|[^\x00-\x7f]{6}"
)


def decode(data: bytes) -> str:
    """Raises `UnicodeDecodeError` unless the encoding is beyond reasonable doubt."""
    if known := next((name for mark, name in _MARKS if data.startswith(mark)), None) or _unmarked_utf16(data[:4096]):
        return data.decode(known)
    try:
        return data.decode()
    except UnicodeDecodeError:
        if not data.decode(errors="ignore").isascii():  # UTF-8 in part, so damaged or mixed
            raise
        text = data.decode("cp1252")
        if "\0" in text or _GARBLED.search(text):
            raise
        return text


def _unmarked_utf16(head: bytes) -> str | None:
    """Every other byte of ASCII in UTF-16 is zero, and even a Chinese table has separators and line ends."""
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) < max(2, len(head) // 50, 4 * min(even, odd)):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"
