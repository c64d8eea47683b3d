"""Keeps secrets from users' code where they are GitHub's, and from all that evalbot shows or stores."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

T = TypeVar("T")

MASK = "***"
_SHORTEST = 8
_SECRET = re.compile(r"(^|[_-])(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)($|[_-])", re.IGNORECASE)
_NOT_SECRET = re.compile(r"^GIT_CONFIG_KEY|_(FILE|PATH|DIR|URL|NAME|TYPE)$")
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_WITHHELD = re.compile(
    r"(GITHUB|GH)(_ENTERPRISE)?_TOKEN|ACTIONS_(RUNTIME|ID)_TOKEN.*|GITHUB_(ENV|OUTPUT|PATH|STATE|STEP_SUMMARY)"
    r"|INPUT_(GITHUB.TOKEN|ANTHROPIC.API.KEY)"
)


def withheld(name: str) -> bool:
    """Whether a variable would let a pull request's code act as the workflow."""
    return _WITHHELD.fullmatch(name) is not None


def secrets(required: Iterable[str] = ()) -> list[str]:
    """The values to hide, longest first: those of `required` variables, and of any named like a secret."""
    named = set(required)
    found = set()
    for name, value in os.environ.items():
        found.update(_URL_PASSWORD.findall(value))
        if name in named or (_SECRET.search(name) and not _NOT_SECRET.search(name)):
            found.add(value.strip())
    return sorted((value for value in found if len(value) >= _SHORTEST), key=len, reverse=True)


def redacted(value: T, hidden: list[str], dump: Callable[[T], bytes] | None = None) -> T:
    """A copy of text, a JSON value or a record, with each secret masked. `dump` is a quicker way to its JSON."""
    if not hidden:
        return value
    if isinstance(value, str):
        return cast(T, _masked(value, hidden))
    from pydantic_core import to_json

    text = dump(value) if dump else to_json(value)  # much quicker than the walk, which is rarely needed
    present = [secret for secret in hidden if to_json(secret)[1:-1] in text]
    return cast(T, _masked(value, present)) if present else value


def _masked(value: Any, hidden: list[str]) -> Any:
    if isinstance(value, str):
        for secret in hidden:
            value = value.replace(secret, MASK)
        return value
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(_masked(item, hidden) for item in value)
    if isinstance(value, dict):
        return {_masked(key, hidden): _masked(item, hidden) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: _masked(getattr(value, f.name), hidden) for f in fields(value)})
    return value
