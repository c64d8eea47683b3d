"""Finds the `/eval` command in a comment, and tells it from a mere mention of one."""

import re

_FOUND = re.compile(
    r"""
      # A fenced block.
      ^\ {0,3} (?P<fence>(?P<mark>[`~])(?P=mark){2,}) (?!(?P=mark)) (?!(?<=`)[^\n]*`)
          .*? (?: ^\ {0,3} (?P=fence)(?P=mark)* [ \t]*$ | \Z )
    | <!-- .*? (?: --> | \Z )
    | <(?P<tag>pre|code|blockquote)\b .*? (?: </(?P=tag)> | \Z )
      # A quote, which runs on to a blank line or a fence.
    | ^\ {0,3} > .*? (?= \n[ \t]*$ | \n\ {0,3}(?:```|~~~) | \Z )
      # A code span, which may hold line breaks within its paragraph.
    | (?<!`) (?P<ticks>`+) (?!`) (?: (?! \n[ \t]*$ | \n\ {0,3}(?:```|~~~|>) ) . )+? (?<!`) (?P=ticks) (?!`)
    | ^/eval (?!\S) (?P<words>[^\n]*)
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL | re.IGNORECASE,
)


def command_in(body: str) -> str | None:
    """What follows the first `/eval` that starts a line of the author's own prose; None if there is none."""
    # With a personal token, evalbot's comments are a person's too.
    if body.startswith("<!-- evalbot"):
        return None
    found = (match["words"] for match in _FOUND.finditer(body.replace("\r\n", "\n")))
    return next((words.strip() for words in found if words is not None), None)
