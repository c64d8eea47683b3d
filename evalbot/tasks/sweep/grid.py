"""The settings that a sweep tries."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from evalbot.errors import Invalid, listing, suggest
from evalbot.files import limits
from evalbot.files.values import as_text, canonical
from evalbot.scorers.base import Scorer
from evalbot.suite.overrides import parsed
from evalbot.suite.spec import Spec


@dataclass(frozen=True, slots=True)
class Axis:
    name: str
    """As it was written."""
    path: str
    """As `--set` takes it."""
    texts: list[str]
    values: list[Any]

    @property
    def variant(self) -> str | None:
        """The variant setting that it is, if it is no scorer's option."""
        top, _, name = self.path.partition(".")
        return name if top == "variants" else None


def axes_of(spec: Spec, grid: Sequence[tuple[str, str]]) -> list[Axis]:
    """A point has one variant, so a variant setting with several values is an axis even if the grid leaves it out."""
    named: dict[str, Axis] = {}
    for key, text in grid:
        texts = split(text)
        path = _path(spec, key)
        values = [parsed(f"--grid {key}", each) for each in texts]
        if path in named:
            raise Invalid(f"--grid {key}: it is given twice. List all its values in one.")
        if len(set(map(canonical, values))) < len(values):
            raise Invalid(f"--grid {key}: a value is listed twice. Remove one.")
        named[path] = Axis(key, path, texts, values)
    axes = [
        Axis(name, f"variants.{name}", [as_text(value) for value in values], values)
        for name, values in spec.variants.items()
        if len(values) > 1 and f"variants.{name}" not in named
    ] + list(named.values())
    if (size := math.prod(len(axis.values) for axis in axes)) > limits.SWEEP_POINTS:
        raise Invalid(f"The grid has {size:,} points, and the limit is {limits.SWEEP_POINTS:,}. List fewer values.")
    return axes


def picks(axes: Sequence[Axis]) -> list[list[tuple[Axis, int]]]:
    """For each point, the position on each axis. The last axis varies fastest."""
    return [list(each) for each in product(*([(axis, at) for at in range(len(axis.values))] for axis in axes))]


def split(text: str) -> list[str]:
    """At each comma that is outside brackets and quotes."""
    parts = [""]
    depth = 0
    quote = ""
    escaped = False
    for char in text:
        if quote:
            quote = "" if char == quote and not escaped else quote
            escaped = quote == '"' and char == "\\" and not escaped
        elif char == "," and not depth:
            parts.append("")
            continue
        elif depth or not parts[-1].strip():  # further into a plain word, these mean nothing
            quote = char if char in "\"'" else ""
            depth += (char in "[{") - (char in "]}" and depth > 0)
        parts[-1] += char
    return [part.strip() for part in parts]


def _path(spec: Spec, key: str) -> str:
    if (name := key.removeprefix("variants.")) in spec.variants:
        return f"variants.{name}"
    steps = {_step(index, scorer): scorer for index, scorer in enumerate(spec.scorers)}
    option = key
    if key.startswith("scorers."):
        wanted, _, option = key.removeprefix("scorers.").partition(".")
        steps = {step: each for at, (step, each) in enumerate(steps.items()) if wanted in (str(at), each.label)}
        if not steps:
            hint = suggest(wanted, (scorer.label for scorer in spec.scorers))
            raise Invalid(f"--grid {key}: the suite has no scorer `{wanted}`. {hint}")
    options = {step: _options(scorer) for step, scorer in steps.items()}
    paths = [f"scorers.{step}.{option}" for step, own in options.items() if option.partition(".")[0] in own]
    if len(paths) > 1:
        raise Invalid(f"--grid {key}: several scorers have this option. Write one of {listing(paths)}.")
    if not paths:
        hint = suggest(option, [*spec.variants, *(name for own in options.values() for name in own)])
        raise Invalid(f"--grid {key}: this is neither a scorer's option nor a setting under `variants`. {hint}")
    if any(option in scorer.unscoring for scorer in steps.values()):
        raise Invalid(f"--grid {key}: this is a limit, so its loosest value would always win. Give it with --set.")
    return paths[0]


def _step(index: int, scorer: Scorer) -> str:
    """`--set` cannot find a scorer that is written as `{contains: x}` by its name."""
    return str(index) if (scorer.short and not scorer.name) or "." in scorer.label else scorer.label


def _options(scorer: Scorer) -> list[str]:
    return [field.alias or name for name, field in type(scorer).model_fields.items() if name not in ("type", "name")]
