"""Keeps foreign text as text, in GitHub's markdown and in a log. Escapes no more than it must."""

import re
from html import escape

_BREAK = "\u200b"

# Controls, surrogates, and what is invisible or reorders text. The joiners stay: emoji and Persian need them.
_HIDDEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f"
    "\ud800-\udfff\ufeff\ufff9-\ufffb\ufffe\uffff]"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_FORMULA_STARTS = frozenset("=+-@\uff1d\uff0b\uff0d\uff20")  # Excel takes the full-width forms too

# GitHub finds these in the rendered text, where a backslash is already gone.
_REFERENCE = re.compile(
    r"""
      (?<![a-z0-9]) @ (?=\w)                 # @name, but not recall@5
    | @ (?=[\w-]*\.) (?=[\w.-]*[a-z])        # an e-mail address
    | (?: \# | \bgh- ) (?=\d)                # an issue
    | (?<![a-z0-9]) : (?=[\w+-]+:)           # :emoji:
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_INLINE = re.compile(
    r"""
      [\\`*\[\]|~] | <(?!\ ) | &(?=\#|\w+;)
    | (?<![^\W_]) _ | _ (?![^\W_])           # emphasis, but not single_chunk
    | :(?=//) | (?<=www)\.                   # a bare link
    | \#$                                    # would close a heading
    """,
    re.VERBOSE | re.IGNORECASE,
)
_BLOCK_START = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[#>=]|[-+](?![\w.])|:-))")
_NAME = re.compile(r"(?<!`)`([^`]+)`(?!`)")

# The runner compares by culture, which skips joiners and variation selectors.
_SKIPPED = r"[^\x00-\x7f\w]*"
_COMMAND = re.compile(
    rf"^(?:[^\S\n]|[^\x00-\x7f\w])*:(?={_SKIPPED}:)|(?<=\s):(?=:[a-zA-Z])|#(?={_SKIPPED}#{_SKIPPED}\[)",
    re.MULTILINE,
)


def clip(value: str, most: int) -> str:
    return value if len(value) <= most else value[: max(most - 1, 0)] + "…"


def visible(value: str) -> str:
    """Spell out each character that would act or hide, as in `\\x1b`. Tabs and line breaks stay."""
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], value.replace("\r\n", "\n"))


def uncoloured(value: str) -> str:
    return _COLOUR.sub("", value)


def line(value: str) -> str:
    """Plain text on one line."""
    return visible(value).replace("\n", " ").replace("\t", " ")


def text(value: str) -> str:
    """Markdown for a paragraph, a heading, a list item or a table cell."""
    return _no_block(_inline(line(value).strip()))


def prose(value: str) -> str:
    """Markdown for a message with `names` between backticks. Not for a table cell."""
    parts = _NAME.split(line(value).strip())
    return _no_block("".join(f"`{part}`" if at % 2 else _inline(part) for at, part in enumerate(parts)))


def code(value: str) -> str:
    """A code span, outside a table."""
    body, ticks = _ticks(line(value) or " ", least=1)
    pad = " " if body.strip(" ") and {body[0], body[-1]} & {"`", " "} else ""
    return f"{ticks}{pad}{body}{pad}{ticks}"


def cell(value: str) -> str:
    """A code span in a table cell."""
    return code(value).replace("|", "\\|")


def fenced(value: str, language: str = "text") -> str:
    """A code block, which needs lines of its own."""
    body, ticks = _ticks(visible(value).strip("\n"), least=3)
    return f"{ticks}{language}\n{body}\n{ticks}"


def html(value: str) -> str:
    """`prose` for a line of raw HTML, such as a `<summary>`, where markdown is not read."""
    parts = _NAME.split(line(value))
    return "".join(
        f"<code>{escape(part, quote=False)}</code>" if at % 2 else _no_math(escape(_no_reference(part), quote=False))
        for at, part in enumerate(parts)
    )


def log(value: str) -> str:
    """Text for a terminal or a CI log: no control codes, and no workflow command even if wrapped at blanks.

    Pass whole lines, since two harmless pieces can join into a command.
    """
    return _COMMAND.sub(r"\g<0> ", visible(uncoloured(value)))


def is_formula(value: str) -> bool:
    """Whether a spreadsheet would run it."""
    return value.lstrip()[:1] in _FORMULA_STARTS


def _inline(value: str) -> str:
    return _no_math(_INLINE.sub(r"\\\g<0>", _no_reference(value)))


def _no_reference(value: str) -> str:
    return _REFERENCE.sub(rf"\g<0>{_BREAK}", value)


def _no_math(value: str) -> str:
    return value.replace("$", "<span>$</span>")


def _no_block(value: str) -> str:
    return _BLOCK_START.sub(r"\g<0>\\", value)


def _ticks(body: str, least: int) -> tuple[str, str]:
    """The body, and a run of backticks that it cannot close."""
    # cmark-gfm counts only to 80 for a span and 255 for a fence, so a longer delimiter would not hold.
    body = re.sub("`{32}(?=`)", rf"\g<0>{_BREAK}", body)
    longest = max(map(len, re.findall("`+", body)), default=0)
    return body, "`" * max(least, longest + 1)
