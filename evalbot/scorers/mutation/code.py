"""Near misses of source code, in any language of the C or Python families. Comments and strings are left alone."""

import re
from collections.abc import Iterator

from evalbot.scorers.mutation.rules import Edit

_INERT = re.compile(
    r"^```.*|/\*[\s\S]*?\*/|(?:#|//).*"
    r"""|("{3}|'{3})[\s\S]*?\1|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""",
    re.MULTILINE,
)
_FENCED = re.compile(r"^```.*\n([\s\S]*?)^```", re.MULTILINE)
_OPPOSITES = {"==": "!=", "===": "!==", "<": ">=", ">": "<="}
_SWAPS = {
    "changed operator": {"+": "-", "-": "+", "*": "+", "/": "*", "%": "*", "+=": "-=", "-=": "+=", "*=": "+="}
    | {"and": "or", "or": "and", "&&": "||", "||": "&&"},
    # The opposite, since `<` for `<=` often changes nothing.
    "changed comparison": _OPPOSITES | {new: old for old, new in _OPPOSITES.items()},
}
_SPACED = re.compile(r"(?<=\S )\S+(?= )")
_CONSTANT = re.compile(r"(?<![\w.])\d{1,9}(?![\w.])")
_STATEMENT = re.compile(r"^[ \t]*((?:return\b|[\w.\[\]]+ [-+*]?= |[\w.]+\().*[\w)\];])[ \t]*$", re.MULTILINE)


def changes(source: str) -> Iterator[Edit]:
    live = _INERT.sub(lambda match: re.sub(r".", " " if match[0][0] in "#/`" else "_", match[0]), source)
    blocks = [block.span(1) for block in _FENCED.finditer(source)]
    start, end = max(blocks, key=lambda span: span[1] - span[0], default=(0, len(source)))

    def edit(rule: str, span: tuple[int, int], new: str) -> Edit:
        return Edit(rule, source[: span[0]] + new + source[span[1] :])

    for token in _SPACED.finditer(live, start, end):
        yield from (edit(rule, token.span(), swaps[token[0]]) for rule, swaps in _SWAPS.items() if token[0] in swaps)
    for number in _CONSTANT.finditer(live, start, end):
        yield edit("changed constant", number.span(), str(int(number[0]) + 1))
    for line in _STATEMENT.finditer(live, start, end):
        if line[1].count("(") == line[1].count(")"):
            yield edit("dropped statement", line.span(1), "")
