"""The base of everything that a user writes in `suite.yaml`, and the value types that its parts share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    model_validator,
)
from pydantic_core import CoreSchema, PydanticCustomError

from evalbot.errors import suggest

T = TypeVar("T")
TEXT = {"type": "string"}


@dataclass(frozen=True)
class ShortForms:
    """Beside a validator that takes more than its type, says what a user may write, for the JSON Schema."""

    forms: Callable[[Any], list[Any]]
    """From the type's own schema, the schemas of all forms."""

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"anyOf": self.forms(handler(schema))}


@dataclass(frozen=True)
class OneOf:
    """As `ShortForms`, for a value that is one of several models, which are imported only when the schema is made."""

    forms: Callable[[GetJsonSchemaHandler], list[Any]]

    def __get_pydantic_json_schema__(self, _: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"anyOf": self.forms(handler)}


def _not_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}")
    return value


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def label(value: Any) -> Any:
    """A number or a truth value as the word that was written."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _names_function(value: str) -> bool:
    location, _, name = value.rpartition(":")
    return bool(location) and all(part.isidentifier() for part in name.split("."))


def is_function(value: str) -> bool:
    """Whether a text that could also be a shell line, such as `npm run db:reset`, is FILE:FUNCTION."""
    return _names_function(value) and len(value.split()) == 1


def _function(value: str) -> str:
    if not _names_function(value):
        raise ValueError(f"must be FILE:FUNCTION or MODULE:FUNCTION, such as `app/main.py:answer`, not `{value}`")
    return value


def function_files(reference: str) -> list[str]:
    """The files, relative to the checkout, in which FILE:FUNCTION or MODULE:FUNCTION may be."""
    location = reference.rpartition(":")[0]
    if location.endswith(".py"):
        return [location]
    path = location.replace(".", "/")
    return [f"{top}{path}{end}" for top in ("", "src/") for end in (".py", "/__init__.py")]


Function = Annotated[str, AfterValidator(_function)]
Text = Annotated[str, Field(min_length=1)]
Number = Annotated[float, BeforeValidator(_not_bool), Field(allow_inf_nan=False)]
Count = Annotated[int, BeforeValidator(_not_bool), Field(ge=1)]
Label = Annotated[str, BeforeValidator(label, json_schema_input_type=str | float | bool)]
"""Text, which may be written as a bare number."""
Many = Annotated[list[T], BeforeValidator(listed), ShortForms(lambda full: [full.get("items", {}), full])]
"""One value, or a list of them."""


def problem(message: str, *path: str | int) -> PydanticCustomError:
    """An error for a validator to raise about the value at `path` below the one that it checks."""
    return PydanticCustomError("evalbot", "{message}", {"message": message, "path": path})


class Options(BaseModel):
    """A mapping with fixed keys. An unknown one is an error that suggests the key that was meant."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in keys:
                    raise problem(f"unknown key `{key}`. {suggest(str(key), keys)}", key)
        return data
