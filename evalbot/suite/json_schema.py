"""The JSON Schema of `suite.yaml`, for editors. It comes from the models, and allows their short forms too."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from evalbot.suite.spec import Spec

_PLACEHOLDER = {"type": "string", "pattern": r"\$\{"}

_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


class _Generator(GenerateJsonSchema):
    """Lets any value be a `${NAME}`, and leaves out what an editor does not need."""

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        """A bound on a validated number comes under pydantic's own name for it."""
        made = super().generate_inner(schema)
        return {_BOUNDS.get(key, key): value for key, value in made.items()}

    def model_field_schema(self, schema: core_schema.ModelField) -> JsonSchemaValue:
        field = super().model_field_schema(schema)
        return field if field.get("type") == "string" and "enum" not in field else {"anyOf": [field, _PLACEHOLDER]}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        shown = {"default": schema["default"]} if isinstance(schema.get("default"), str | int | float) else {}
        return self.generate_inner(schema["schema"]) | shown

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_text() -> str:
    schema = Spec.model_json_schema(schema_generator=_Generator)
    schema |= {"$schema": _Generator.schema_dialect, "title": "An evalbot suite"}
    return json.dumps(schema, sort_keys=True) + "\n"
