"""The scorer that holds an output against a JSON Schema. jsonschema is slow to import, so that waits."""

import json
import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from evalbot.errors import Invalid, Unscorable
from evalbot.files import limits
from evalbot.files.values import canonical, clipped, composed, parsed, quoted
from evalbot.process.bounded import bounded
from evalbot.records import Case
from evalbot.scorers.base import Score
from evalbot.scorers.reference import ReferenceScorer

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


class JsonSchema(ReferenceScorer[dict[str, Any]]):
    @property
    def describes(self) -> bool:
        return True

    def read(self, value: Any) -> dict[str, Any]:
        schema = parsed(value)
        if not isinstance(schema, dict):
            raise Invalid(f"the schema must be a mapping such as `{{type: object}}`, not {quoted(value)}.")
        _validator(canonical(schema))
        return schema

    def check(self, case: Case) -> None:
        super().check(case)
        if not self.has_value:
            # Unknown keywords are legal, so an expected answer is a valid schema that accepts anything.
            schema = self.reference(case)
            if not any(keyword in _validator(canonical(schema)).VALIDATORS for keyword in schema):
                raise Invalid("what it expects is not a JSON Schema. Give the scorer one in `value`.")

    def score(self, output: Any, case: Case) -> float | Score:
        schema = self.reference(case)
        if isinstance(output, str) and not _describes_text(schema):
            try:
                output = from_json(output.encode(errors="replace"), allow_inf_nan=False)
            except ValueError as error:
                fenced = "```" in output or "~~~" in output
                return Score(0.0, f"is not JSON: {'it has a code fence' if fenced else error}")
        try:
            fault = bounded(_fault, canonical(composed(schema)), composed(output))
        except TimeoutError:
            raise Unscorable(f"the schema took over {limits.PATTERN_SECONDS:g} seconds to check.") from None
        except (RecursionError, OverflowError, re.error) as error:
            raise Unscorable(f"the schema could not be checked: {clipped(str(error))}.") from None
        return 1.0 if fault is None else Score(0.0, fault)


def _fault(schema: str, output: Any) -> str | None:
    from jsonschema.exceptions import best_match

    fault = best_match(_validator(schema).iter_errors(output))
    return None if fault is None else _described(fault)


def _describes_text(schema: dict[str, Any]) -> bool:
    types = schema.get("type", ())
    return "string" in types or any(isinstance(choice, str) for choice in schema.get("enum", ()))


def _described(fault: Any) -> str:
    # The message opens with the whole faulty value, which would push the reason out of a short note.
    value = repr(fault.instance)
    return f"at {quoted(fault.json_path)}: {clipped(fault.message.replace(value, clipped(value, 40)), 160)}"


@lru_cache(maxsize=256)
def _validator(text: str) -> "Validator":
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry, Resource
    from referencing.jsonschema import DRAFT202012

    schema = json.loads(text)
    if not isinstance(schema.get("$schema", ""), str):
        raise Invalid("the schema is not valid: `$schema` must be text.")
    kind = validator_for(schema, default=Draft202012Validator)
    try:
        kind.check_schema(schema)
    except SchemaError as fault:
        raise Invalid(f"the schema is not valid {_described(fault)}.") from None
    # With a registry of its own, jsonschema never fetches a `$ref`.
    registry: Registry[Any] = Registry()
    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    _check_references(root, registry.resolver_with_root(root))
    validator: Validator = kind(schema, registry=registry)
    return validator


def _check_references(resource: Any, resolver: Any) -> None:
    from referencing.exceptions import Unresolvable

    if isinstance(resource.contents, dict):
        for target in filter(None, map(resource.contents.get, ("$ref", "$dynamicRef"))):
            try:
                resolver.lookup(target)
            except (Unresolvable, ValueError):
                raise Invalid(
                    f"the schema refers to {quoted(target)}, which is not part of it. "
                    "Nothing is fetched, so put it under `$defs`."
                ) from None
    for part in resource.subresources():
        _check_references(part, resolver.in_subresource(part))
