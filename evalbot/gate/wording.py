"""How messages name a cell and its values."""

from evalbot.errors import listing
from evalbot.gate.checks import Scope

_LONGEST_LABEL = 60


def subject(scope: Scope) -> str:
    """The metric, and the variant if there is one."""
    metric, variant = scope.column.metric.name, scope.column.variant.label
    return f"`{metric}` for `{variant}`" if variant else f"`{metric}`"


def within(scope: Scope) -> str:
    """Which cases the scope covers, as words that follow the `subject`. Empty for all cases."""
    if scope.case is not None:
        return f" on case `{scope.case}`"
    if scope.label is not None:
        label = scope.label if len(scope.label) <= _LONGEST_LABEL else f"{scope.label[:_LONGEST_LABEL]}…"
        return f" in the cases that expect {listing([label])}"
    return "" if scope.category is None else f" in `{scope.category}`"


def movement(scope: Scope) -> tuple[str, str]:
    """The base's mean and the head's, over the cases that both have."""
    before = scope.measure.base or 0.0
    return apart(before, before + (scope.measure.delta or 0.0))


def apart(first: float, second: float) -> tuple[str, str]:
    """Two numbers with three decimals, or as many more as it takes to tell them apart."""
    digits = next((n for n in range(3, 10) if f"{first:.{n}f}" != f"{second:.{n}f}"), 3)
    return f"{first:.{digits}f}", f"{second:.{digits}f}"
