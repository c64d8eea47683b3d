"""The scorer for a numeric answer, which may stand in a sentence."""

import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field

from evalbot.errors import Invalid, Unscorable
from evalbot.files.cells import Numeral, plain_number
from evalbot.files.values import as_text, parsed
from evalbot.options import Number
from evalbot.records import Case
from evalbot.scorers.base import Score
from evalbot.scorers.reference import ReferenceScorer, quoted

_NUMBER = re.compile(
    r"""
    (?<!\w) (?<!\d\.)                       # not the end of a name such as H2O or v1.2
    (?P<minus> [-\u2212] )? [$€£¥]?
    (?P<digits>
        (?: (?: \d{1,3} (?:,\d{3})+ (?!\d) | \d+ ) (?:\.\d+)? | (?<!\.) \.\d+ )
        (?: [eE] [-+]? \d{1,3} (?!\d) )?
    )
    """,
    re.VERBOSE | re.ASCII,
)
_FLOAT_ERROR = Decimal("1e-14")


class NumberScorer(ReferenceScorer[Decimal]):
    tolerance: Annotated[Number, Field(ge=0)] = 0.0
    relative_tolerance: Annotated[Number, Field(ge=0)] = 0.0

    def read(self, value: Any) -> Decimal:
        if isinstance(value, Numeral) and not value.mark:
            raise Invalid(
                f"{quoted(value)} may have a decimal mark or a thousands mark. Add a decimal 0, or drop the mark."
            )
        value = plain_number(value) if isinstance(value, str) else value
        numbers = [] if isinstance(value, list | dict) or value == "#DIV/0!" else _numbers(value)
        if len(numbers) != 1:
            raise Invalid(f"what is expected must be one number, not {quoted(value)}.")
        return numbers[0]

    def score(self, output: Any, case: Case) -> float | Score:
        if isinstance(parsed(output), dict):
            raise Unscorable("the output is an object. Name the part that holds the number in `field`.")
        if not (numbers := _numbers(output)):
            return Score(0.0, "has no number")
        got, wanted = numbers[-1], self.reference(case)
        if got == wanted:
            return 1.0
        slack = max(Decimal(str(self.tolerance)), Decimal(str(self.relative_tolerance)) * abs(wanted))
        if got != got.to_integral_value():
            slack += _FLOAT_ERROR * abs(wanted)  # so that a program's 0.1 + 0.2 is 0.3
        if slack and wanted - slack <= got <= wanted + slack:
            return 1.0
        return Score(0.0, f"read as {quoted(str(got))}") if isinstance(output, str) else 0.0


def _numbers(value: Any) -> list[Decimal]:
    """Decimals, so that long integers stay apart and a value on the tolerance is within it."""
    return [
        Decimal(f"{'-' if minus else ''}{digits.replace(',', '')}") for minus, digits in _NUMBER.findall(as_text(value))
    ]
