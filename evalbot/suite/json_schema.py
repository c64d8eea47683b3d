"""The JSON Schema of `suite.yaml`, for editors. It comes from the models, and allows their short forms too."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from evalbot import scorers, targets
from evalbot.llm.spec import Judge
from evalbot.options import Options
from evalbot.suite.spec import Spec

_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
_PLACEHOLDER = {"type": "string", "pattern": r"\$\{"}

_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


class _Generator(GenerateJsonSchema):
    """Pydantic cannot see what a validator takes, so each that takes more than its type is known here by name."""

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        """A bound on a validated number comes under pydantic's own name for it."""
        made = super().generate_inner(schema)
        return {_BOUNDS.get(key, key): value for key, value in made.items()}

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        full = super().function_before_schema(schema)
        match _name(schema):
            case "listed":
                return _any(full.get("items", {}), full)
            case "label":
                return {"type": ["string", "number", "boolean"]}
            case "_case_files":
                return _any(_TEXT, _TEXTS, full)
            case "_words":
                return _any(_TEXT, full)
            case "_dimensions":
                dimension = _any({"type": ["string", "null"]}, full["additionalProperties"])
                return _any(_TEXTS, full | {"additionalProperties": dimension})
        return full

    def function_plain_schema(self, schema: core_schema.PlainValidatorFunctionSchema) -> JsonSchemaValue:
        match _name(schema):
            case "_target":
                return _any(*map(self._model, targets.KINDS.values()))
            case "_scorer":
                return self._scorer()
            case "_judges":
                judge = _any(_TEXT, self._model(Judge))
                return _any(judge, {"type": "array", "items": judge})
        return super().function_plain_schema(schema)

    def model_field_schema(self, schema: core_schema.ModelField) -> JsonSchemaValue:
        field = super().model_field_schema(schema)
        return field if field.get("type") == "string" and "enum" not in field else _any(field, _PLACEHOLDER)

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        shown = {"default": schema["default"]} if isinstance(schema.get("default"), str | int | float) else {}
        return self.generate_inner(schema["schema"]) | shown

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def _model(self, kind: type[Options]) -> JsonSchemaValue:
        return self.generate_inner(TypeAdapter(kind).core_schema)

    def _scorer(self) -> JsonSchemaValue:
        forms: list[JsonSchemaValue] = []
        for kind in dict.fromkeys(scorers.KINDS.values()):
            names = [name for name, each in scorers.KINDS.items() if each is kind]
            pattern = f"^({'|'.join(names).replace('@K', '@[0-9]+')})$"
            named = _any({"enum": [name.replace("@K", "@5") for name in names]}, _TEXT | {"pattern": pattern})
            full = self.resolve_ref_schema(self._model(kind))
            options = full["properties"]
            options["type"] = named
            forms += [named, self._model(kind)]
            for name in names if kind.short else ():
                rest = {key: value for key, value in options.items() if key not in ("type", kind.short)}
                forms.append(full | {"properties": {name: options[kind.short], **rest}, "required": [name]})
        return _any(*forms)


def _name(schema: Mapping[str, Any]) -> str:
    return str(getattr(schema["function"]["function"], "__name__", ""))


def _any(*forms: JsonSchemaValue) -> JsonSchemaValue:
    return {"anyOf": list(forms)}


def schema_text() -> str:
    schema = Spec.model_json_schema(schema_generator=_Generator)
    schema |= {"$schema": _Generator.schema_dialect, "title": "An evalbot suite"}
    return json.dumps(schema, sort_keys=True) + "\n"
