"""`${NAME:-default}` and `--set KEY=VALUE`, applied to a suite before it is validated."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalbot.errors import Invalid
from evalbot.files import yaml
from evalbot.files.placeholders import OF_A_SIDE, PLACEHOLDER
from evalbot.files.source import Keys, Place, Source
from evalbot.options import listed
from evalbot.redaction import hide
from evalbot.scorers import KINDS
from evalbot.suite.spec import Spec

_SHELL_LINES = ("setup", "start", "stop", "command")
_PER_SIDE = (("target", "http"), ("target", "headers"))
"""The target expands these itself, in its side's environment."""


@dataclass
class Overridden:
    """A suite's data with the overrides in it, and where each came from."""

    source: Source
    data: dict[str, Any]
    used: set[str] = field(default_factory=set)
    """The `--set` keys that had an effect."""
    origins: dict[Keys, str] = field(default_factory=dict)

    def where(self, keys: Keys) -> str:
        """The place to name in an error about the value at `keys`."""
        place = Place(self.source, keys)
        origin = next((o for at, o in self.origins.items() if keys[: len(at)] == at), None)
        return f"{place} (set by {origin})" if origin else str(place)


def override(source: Source, data: dict[str, Any], settings: Mapping[str, str]) -> Overridden:
    required = [name for name in listed(data.get("requires")) if isinstance(name, str)]
    hide(os.environ, required)
    hide(settings, required)
    result = Overridden(source, data)
    result.data = _substituted(data, (), settings, result)
    for key, text in settings.items():
        if key not in result.used and key.split(".")[0] in Spec.model_fields:
            _assign(result, key, text)
    return result


def _substituted(value: Any, keys: Keys, settings: Mapping[str, str], result: Overridden) -> Any:
    if isinstance(value, dict):
        return {
            key: item if key in _SHELL_LINES else _substituted(item, (*keys, key), settings, result)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_substituted(item, (*keys, index), settings, result) for index, item in enumerate(value)]
    if not isinstance(value, str) or "${" not in value:
        return value

    text = PLACEHOLDER.sub(lambda found: _lookup(found, keys, settings, result), value)
    # Never null, which would turn a limit off.
    typed = yaml.scalar(text) if PLACEHOLDER.fullmatch(value) else None
    return text if typed is None else typed


def _lookup(found: re.Match[str], keys: Keys, settings: Mapping[str, str], result: Overridden) -> str:
    """The text for one placeholder. One that each side fills in later stays as it is."""
    escaped, name, default = found.groups()
    later = keys[:2] in _PER_SIDE
    if escaped:
        return found[0] if later else found[0][1:]
    if name in settings:
        result.used.add(name)
        result.origins[keys] = f"--set {name}"
        return settings[name]
    given = os.environ.get(name, "").strip()
    if later and (given or name in OF_A_SIDE or result.data.get("start")):
        return found[0]
    if given:
        result.origins[keys] = f"${name}"
        return os.environ[name]
    if default is not None:
        return default
    if name in listed(result.data.get("requires")):
        return found[0]  # the suite will be reported as not measured
    raise Place(result.source, keys).error(f"`{name}` is not set. Set it, or write `${{{name}:-default}}`.")


def parsed(flag: str, text: str) -> Any:
    """A value as it is written on the command line."""
    if not text.strip():
        raise Invalid(f"{flag}: the value is empty. Write it after the =.")
    return yaml.load(Source(Path(), flag), text) if text[0] in "[{\"'" else yaml.scalar(text)


def _assign(result: Overridden, key: str, text: str) -> None:
    """Set the value at a dotted path. A step into a list is a position, or a scorer's name."""
    value = parsed(f"--set {key}", text)
    *steps, last = key.split(".")
    holder: Any = result.data
    keys: Keys = ()
    for step in steps:
        slot = _slot(holder, step)
        if slot is None:
            return
        if isinstance(holder, dict):
            holder.setdefault(slot, {})
            if not keys and slot in ("gate", "scorers"):
                holder[slot] = listed(holder[slot] or [])
        elif keys == ("scorers",) and isinstance(holder[slot], str):
            holder[slot] = {"type": holder[slot]}
        if (*keys, slot)[0] == "judge" and isinstance(holder[slot], str) and (not keys or isinstance(slot, int)):
            holder[slot] = {"model": holder[slot]}
        holder = holder[slot]
        keys = (*keys, slot)
    if (slot := _slot(holder, last)) is not None:
        holder[slot] = value
        result.used.add(key)
        result.origins[(*keys, slot)] = f"--set {key}"


def _slot(holder: Any, step: str) -> str | int | None:
    if isinstance(holder, dict):
        return step
    for index, item in enumerate(holder if isinstance(holder, list) else ()):
        if step in (str(index), _name(item)):
            return index
    return None


def _name(scorer: Any) -> Any:
    """Also of one that is written as `{contains: refund}`."""
    if not isinstance(scorer, dict):
        return scorer
    return scorer.get("name") or scorer.get("type") or next((key for key in scorer if key in KINDS), None)
