"""Lists and numbers as people write them in one cell."""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from typing import Any

from evalbot.files.values import parsed

_REPR = re.compile(r"""\s*[\[{][\s\[{(]*['"]""")
_LONGEST_REPR = 2**20
_SIGN = "[-+]?"
_GAPS = " '\u00a0\u202f\u2019"
_EITHER = re.compile(rf"{_SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}")
_STYLES = {
    ".": re.compile(rf"{_SIGN}(?:[1-9]\d{{0,2}}(?:[,{_GAPS}]\d{{3}})+|\d+)(?:\.\d+)?(?:[eE][-+]?\d{{1,3}})?"),
    ",": re.compile(rf"{_SIGN}(?:[1-9]\d{{0,2}}(?:[.{_GAPS}]\d{{3}})+|\d+)(?:,\d+)?(?:[eE][-+]?\d{{1,3}})?"),
}


def structure(value: Any) -> Any:
    """The list or object that a text spells in JSON, or as Python prints one; any other value as it is."""
    value = parsed(value)
    if not (isinstance(value, str) and _REPR.match(value) and len(value) <= _LONGEST_REPR):
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(value.strip(), mode="eval")
        # NumPy prints ['a' 'b'], which Python would take for ['ab'].
        if re.search(r"""['"]\s+['"]""", value) and str(ast.literal_eval(tree)) != value.strip():
            return value
        return json.loads(json.dumps(ast.literal_eval(tree), allow_nan=False))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return value


def pieces(text: str) -> list[str]:
    """What stands between commas, semicolons, pipes or line ends."""
    return [piece.strip() for piece in re.split(r"[,;|\n]", text) if piece.strip()]


class Numeral(str):
    """A cell such as `1,234`, which stays text but knows its column's decimal mark, if the column shows one."""

    mark: str | None = None


def two_ways(cell: str) -> bool:
    return len(cell) < 9 and _EITHER.fullmatch(cell) is not None


def decimal_marks(column: Iterable[str]) -> set[str]:
    """The marks that these cells prove to be in use."""
    fits = ([mark for mark, style in _STYLES.items() if style.fullmatch(cell.strip())] for cell in column)
    return {marks[0] for marks in fits if len(marks) == 1}


def plain_number(text: str) -> str:
    """`1.234,5` as `1234.5`. What is no number, or could be two such as `1,234`, comes back as it is."""
    marks = {text.mark} if isinstance(text, Numeral) and text.mark else decimal_marks([text])
    if not marks:
        return text
    mark = marks.pop()
    return re.sub(f"[{_GAPS}{'.' if mark == ',' else ','}]", "", text).replace(",", ".")
