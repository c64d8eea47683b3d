"""The scorer for the tools that an agent called: their names, arguments and order."""

from typing import Any, ClassVar, Literal

from evalbot.errors import Invalid, suggest
from evalbot.files.values import MISSING, composed, parsed
from evalbot.records import Case
from evalbot.scorers.base import Score
from evalbot.scorers.calls import ARGUMENT_KEYS, NAME_KEYS, ToolCall, call_in, calls_of, given
from evalbot.scorers.protocols import Shape
from evalbot.scorers.reference import ReferenceScorer, quoted, same

_CALL_KEYS = (*NAME_KEYS, *ARGUMENT_KEYS, "function", "type", "id", "call_id")


class ToolCalls(ReferenceScorer[list[ToolCall]]):
    reads: ClassVar[Shape] = "calls"

    arguments: Literal["exact", "subset", "ignore"] = "exact"
    ordered: bool = True
    allow_extra: bool = False

    def read(self, value: Any) -> list[ToolCall]:
        value = parsed(value)
        if isinstance(value, dict) and "tool_calls" in value:
            value = value["tool_calls"]
        return [_expected_call(item) for item in (value if isinstance(value, list) else [value])]

    def ideal(self, case: Case) -> Any:
        return spelled(self.reference(case))

    def score(self, output: Any, case: Case) -> float | Score:
        wanted, made = self.reference(case), calls_of(output)
        fits = [[i for i, call in enumerate(made) if self._fits(call, want)] for want in wanted]
        pairs = _pair(fits)
        spare = [call for i, call in enumerate(made) if i not in pairs]
        for index, want in enumerate(wanted):
            if index not in pairs.values():
                return Score(0.0, _missing(want, spare))
        if spare and not self.allow_extra:
            return Score(0.0, f"made an extra call to {quoted(spare[0].name)}")
        if self.ordered and not _in_order(fits):
            return Score(0.0, f"called in another order: {quoted(', '.join(call.name for call in made))}")
        return 1.0

    def _fits(self, call: ToolCall, want: ToolCall) -> bool:
        if call.name != want.name:
            return False
        if self.arguments == "ignore" or want.arguments is MISSING:
            return True
        return (same if self.arguments == "exact" else _covers)(given(call), want.arguments)


def spelled(calls: list[ToolCall]) -> list[dict[str, Any]]:
    return [{"name": name} | ({} if stated is MISSING else {"arguments": stated}) for name, stated in calls]


def _covers(got: Any, wanted: Any) -> bool:
    if isinstance(got, dict) and isinstance(wanted, dict):
        return all(key in got and _covers(got[key], part) for key, part in wanted.items())
    return same(got, wanted)


def _pair(fits: list[list[int]]) -> dict[int, int]:
    """The most pairs of a call made and a call expected, by augmenting paths.

    Taking the first fit would let a loose expectation use up the one call that a strict one needs.
    """
    pairs: dict[int, int] = {}

    def place(want: int, tried: set[int]) -> bool:
        for call in sorted(fits[want], key=pairs.__contains__):
            if call not in tried:
                tried.add(call)
                if call not in pairs or place(pairs[call], tried):
                    pairs[call] = want
                    return True
        return False

    for want in range(len(fits)):
        place(want, set())
    return pairs


def _in_order(fits: list[list[int]]) -> bool:
    last = -1
    for calls in fits:
        if not (later := [call for call in calls if call > last]):
            return False
        last = later[0]
    return True


def _missing(want: ToolCall, spare: list[ToolCall]) -> str:
    for call in spare:
        if call.name == want.name:
            return f"called {quoted(call.name)} with {quoted(given(call))}, not {quoted(want.arguments)}"
    return f"lacks a call to {quoted(want.name)}"


def _expected_call(item: Any) -> ToolCall:
    named = ToolCall(composed(item), MISSING) if item and isinstance(item, str) else None
    if (call := call_in(item) if isinstance(item, dict) else named) is None:
        raise Invalid(f"an expected call must be a tool's name or `{{name, arguments}}`, not {quoted(item)}.")
    # A mistyped `arguments` would otherwise accept any.
    for key in item if isinstance(item, dict) else ():
        if key not in _CALL_KEYS:
            raise Invalid(f"an expected call has the unknown key {quoted(key)}. {suggest(key, _CALL_KEYS)}")
    return call
