"""Evens out how SDKs spell the keys and the types of their objects. All are compared in snake case."""

import re
from functools import lru_cache
from typing import Any

from evalbot.files.values import MISSING

Fields = dict[str, Any]
"""An object whose keys are in snake case."""

NAME_KEYS = ("tool_name", "name", "tool")
ARGUMENT_KEYS = ("arguments", "args", "input", "parameters", "tool_input", "tool_args", "tool_kwargs", "params")
ID_KEYS = ("tool_call_id", "tool_use_id", "call_id", "approval_request_id", "id")
TYPE_KEYS = ("type", "part_kind", "kind", "role", "object")


def fields_of(item: dict[str, Any]) -> Fields:
    return {snake_case(str(key)): value for key, value in item.items()}


def kind_of(fields: Fields) -> str:
    """The type that an object says it has, or an empty text."""
    if "lc" in fields and isinstance(path := fields.get("id"), list) and path:  # LangChain names the class
        return snake_case(str(path[-1]))
    return next((snake_case(fields[key]) for key in TYPE_KEYS if isinstance(fields.get(key), str)), "")


def first_of(fields: Fields, keys: tuple[str, ...], default: Any = MISSING) -> Any:
    """The value under the first of the keys that has one."""
    return next((fields[key] for key in keys if fields.get(key) not in (None, "")), default)


def has_arguments(fields: Fields) -> bool:
    return first_of(fields, ARGUMENT_KEYS) is not MISSING


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[-. ]", "_", name[:100]).lower().strip("_")
