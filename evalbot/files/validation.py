"""Pydantic's errors in the words of the file that the user wrote."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from evalbot.errors import Invalid
from evalbot.files.source import Keys, Place
from evalbot.files.values import as_text

T = TypeVar("T")
Where = Place | Callable[[Keys], object]
"""The place of a value, or what names the place that some keys lead to within it."""

_MOST = 10
_MAPPING = "must be a mapping of keys to values"
_WORDING = {
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "dataclass_type": _MAPPING,
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
    "float_parsing": "must be a number",
    "float_type": "must be a number",
    "int_from_float": "must be a whole number",
    "int_parsing": "must be a whole number",
    "int_type": "must be a whole number",
    "list_type": "must be a list",
    "tuple_type": "must be a list",
    "string_type": "must be text",
    "string_too_short": "must hold some text",
}


def adapter(kind: type[T]) -> TypeAdapter[T]:
    """Each takes milliseconds to build, so that waits for its first use."""
    return _adapter(kind)


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def validated(kind: type[T], data: object, where: Where) -> T:
    try:
        return kind.model_validate(data) if issubclass(kind, BaseModel) else adapter(kind).validate_python(data)
    except ValidationError as error:
        raise explain(error, where) from None


def explain(error: ValidationError, where: Where) -> Invalid:
    """One line a fault."""
    faults = error.errors(include_url=False)
    lines = [_line(fault, where) for fault in faults[:_MOST]]
    if len(faults) > _MOST:
        lines.append(f"And {len(faults) - _MOST} more.")
    return Invalid("\n".join(lines))


def _line(fault: ErrorDetails, where: Where) -> str:
    context = fault.get("ctx", {})
    keys: Keys = (*fault["loc"], *context.get("path", ()))
    name = next((f"`{key}`" for key in reversed(keys) if isinstance(key, str)), "this")
    if fault["type"] == "evalbot":
        message = context["message"]
    elif fault["type"] == "missing":
        message = f"{name} is missing. Add it."
    elif fault["type"] == "too_short":
        message = f"{name} has too few entries. Give at least {context['min_length']}."
    elif fault["type"] == "value_error":
        message = f"{name} {context['error']}."
    else:
        demand = _WORDING.get(fault["type"]) or fault["msg"].replace("Input should", "must")
        given = "empty" if fault["input"] in (None, "") else f"`{as_text(fault['input'])[:60]}`"
        message = f"{name} {demand}, not {given}."
    return f"{where.at(*keys) if isinstance(where, Place) else where(keys)}: {message}"
