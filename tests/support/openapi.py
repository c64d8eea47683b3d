"""GitHub's own description of its API, and its example payloads. `.ci/run` puts both in `.tools/`."""

import json
from functools import cache
from pathlib import Path

TOOLS = Path(__file__).parents[2] / ".tools"


@cache
def published(name):
    """A JSON file of `.tools/`, or None where it has not been fetched."""
    path = TOOLS / name
    return json.loads(path.read_bytes()) if path.exists() else None


def violations(verb, template, query, body):
    """How a request departs from GitHub's description. Without the description, it never does."""
    spec = published("api.github.com.json")
    if spec is None:
        return []
    from openapi_schema_validator import OAS30Validator

    operation = spec["paths"].get(template, {}).get(verb.lower())
    if operation is None:
        return ["no such operation"]
    parameters = {_resolved(spec, parameter)["name"] for parameter in operation.get("parameters", [])}
    found = [f"unknown parameter {name}" for name in query if name not in parameters]
    if "requestBody" not in operation:
        return [*found, "unexpected body"] if body else found
    schema = _resolved(spec, operation["requestBody"]["content"]["application/json"]["schema"])
    if "properties" in schema:
        # The description lets unknown keys pass, and so would hide a misspelt one.
        schema = {"additionalProperties": False, **schema}
    validator = OAS30Validator({**schema, "components": spec["components"]})
    return found + [error.message for error in validator.iter_errors(body or {})]


def _resolved(spec, node):
    if "$ref" not in node:
        return node
    _, _, kind, name = node["$ref"].split("/")
    return spec["components"][kind][name]
