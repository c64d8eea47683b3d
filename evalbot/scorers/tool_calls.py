"""The scorer for the tools that an agent called: their names, arguments and order."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from evalbot.errors import Invalid, Unscorable, suggest
from evalbot.files.values import MISSING, parsed
from evalbot.records import Case
from evalbot.scorers.base import Score
from evalbot.scorers.reference import ReferenceScorer, quoted, same

_NAME_KEYS = ("name", "tool")
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters")
_CALL_KEYS = (*_NAME_KEYS, *_ARGUMENT_KEYS, "function", "type", "id", "call_id")
_HOLDER_KEYS = ("messages", "choices", "message", "content", "output")
_CALL_TYPES = ("function", "function_call", "tool_call", "tool_use", "server_tool_use", "mcp_tool_use")


class Call(NamedTuple):
    name: str
    arguments: Any
    """MISSING where none are stated."""


class ToolCalls(ReferenceScorer[list[Call]]):
    reads = "calls"

    arguments: Literal["exact", "subset", "ignore"] = "exact"
    ordered: bool = True
    allow_extra: bool = False

    def read(self, value: Any) -> list[Call]:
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

    def _fits(self, call: Call, want: Call) -> bool:
        if call.name != want.name:
            return False
        if self.arguments == "ignore" or want.arguments is MISSING:
            return True
        return (same if self.arguments == "exact" else _covers)(_given(call), want.arguments)


def calls_of(output: Any) -> list[Call]:
    return list(_calls(parsed(output)))


def spelled(calls: list[Call]) -> list[dict[str, Any]]:
    return [{"name": name} | ({} if given is MISSING else {"arguments": given}) for name, given in calls]


def _given(call: Call) -> Any:
    return {} if call.arguments is MISSING else call.arguments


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


def _missing(want: Call, spare: list[Call]) -> str:
    for call in spare:
        if call.name == want.name:
            return f"called {quoted(call.name)} with {quoted(_given(call))}, not {quoted(want.arguments)}"
    return f"lacks a call to {quoted(want.name)}"


def _call(item: Any) -> Call | None:
    if isinstance(item, str):
        return Call(item, MISSING) if item else None
    if not isinstance(item, dict) or "role" in item or item.get("type", "function") not in _CALL_TYPES:
        return None
    if isinstance(item.get("function"), dict):
        item = item["function"]
    name = next((item[key] for key in _NAME_KEYS if key in item), None)
    arguments = next((item[key] for key in _ARGUMENT_KEYS if item.get(key) not in (None, "")), MISSING)
    return Call(name, parsed(arguments)) if isinstance(name, str) else None


def _expected_call(item: Any) -> Call:
    if (call := _call(item)) is None:
        raise Invalid(f"an expected call must be a tool's name or `{{name, arguments}}`, not {quoted(item)}.")
    # A mistyped `arguments` would otherwise accept any.
    for key in item if isinstance(item, dict) else ():
        if key not in _CALL_KEYS:
            raise Invalid(f"an expected call has the unknown key {quoted(key)}. {suggest(key, _CALL_KEYS)}")
    return call


def _calls(value: Any) -> Iterator[Call]:
    """The calls in a list of them, a message, a conversation or a provider's whole response."""
    if isinstance(value, list):
        for item in value:
            if isinstance(item, str):
                yield Call(item, MISSING)
            elif not _is_other_block(item):
                yield from _calls(item)
    elif isinstance(value, dict):
        yield from _calls_in(value)
    elif not (value is None or isinstance(value, str)):
        raise _unknown_shape(value)


def _calls_in(item: dict[str, Any]) -> Iterator[Call]:
    if item.get("role", "assistant") != "assistant":
        return
    if "tool_calls" in item:
        yield from _calls(parsed(item["tool_calls"]))
    elif call := _call(item):
        yield call
    elif parts := [item[key] for key in _HOLDER_KEYS if key in item]:
        yield from _calls(next(filter(None, parts), None))
    else:
        raise _unknown_shape(item)


def _is_other_block(item: Any) -> bool:
    """Text, reasoning or a tool's result, which providers list beside the calls."""
    if not isinstance(item, dict) or "tool_calls" in item:
        return False
    return item.get("type", "message") not in ("message", *_CALL_TYPES)


def _unknown_shape(value: Any) -> Unscorable:
    return Unscorable(
        f"{quoted(value)} is not a tool call. Return a list of `{{name, arguments}}`, "
        "or name the part that holds one in `field`."
    )
