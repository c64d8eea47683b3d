"""Tells what an object in an agent's output is, where it is no tool call: an answer, a definition, another speaker."""

import re
from typing import Any

from evalbot.messages.spelling import ARGUMENT_KEYS, TYPE_KEYS, Fields, fields_of, first_of, has_arguments, snake_case

HOLDERS = (
    *("automatic_function_calling_history", "intermediate_steps", "steps", "messages", "message_history", "new_items"),
    *("choices", "candidates", "message", "delta", "raw_item", "content", "parts", "output"),
)
"""The keys that lead to a model's answer, the earlier turns first. All that they hold must be recognised."""
HISTORIES = {"messages", "message_history"}
CALL = re.compile(
    r"((invalid|static|dynamic|server|mcp|custom|builtin)_)?tool_(call|use|invocation)s?|function_calls?"
    r"|function|tool|dynamic_tool|mcp_call|mcp_approval_request|(tool_)?agent_action(_message_log)?"
)
_NOT_THE_MODEL = re.compile(
    r"user|human|system|developer|ipython|(human|system|tool|function)_message(_chunk)?"
    r"|request|\w+_request_parameters|input|prompt"
    r"|(\w+_)?(tool|call|function|approval|execution|search|handoff)_(result|output|return|response|error)s?(_item)?"
    r"|(mcp_list|additional)_tools(_item)?|function_declarations|tool_(spec|config|choice|definitions)|(http_)?headers"
)
"""Other speakers, the request, and tools' results and definitions. What these hold is no call, whatever its shape."""
_INERT = re.compile(
    r"(redacted_)?(thinking|reasoning)(_content|_item)?|thought(_signature)?|refusal|step_start|compaction|data_\w+"
    r"|image(_url)?|audio|video|file|document|source(_url|_document)?|(inline|file)_data|citations_content"
    r"|container_upload|tool_plan|usage|(\w+_)?metadata"
)
"""What a model gives beside its text and its calls."""
_ANSWER = re.compile(
    r"assistant|model|ai|ai_message(_chunk)?|message|response|chat_completion(_chunk)?|list|(output_|input_)?text"
    r"|(message_output|tool_call|handoff_call)_item"
)
SUGGESTIVE = re.compile(r"(?<![a-z])(tool|call|called|function|action|invocation|command|trajectory)s?(?![a-z])")


def is_no_call(fields: Fields, kind: str) -> bool:
    """Whether an object is known neither to be a call of the model's nor to hold one."""
    role = fields.get("role")
    if isinstance(role, str) and (role in ("tool", "function") or _NOT_THE_MODEL.fullmatch(snake_case(role))):
        return True
    if kind in ("tool", "function"):  # LangChain's results have these types too
        message = fields["data"] if isinstance(fields.get("data"), dict) else fields
        if "content" in message and "function" not in message and not has_arguments(message):
            return True
    inert = _INERT.fullmatch(kind) or (fields.get("thought") is True and fields.get("text"))
    return bool(inert or _NOT_THE_MODEL.fullmatch(kind)) or _is_definition(fields, kind)


def _is_definition(fields: Fields, kind: str) -> bool:
    """Whether an object defines a tool or an agent."""
    if isinstance(fields.get("function"), dict):
        fields = fields_of(fields["function"])
    if any(fields.get(key) is not None for key in ("arguments", "args", "input")):
        return False
    schema = first_of(fields, ("input_schema", "parameters", "parameters_json_schema", "params_json_schema"))
    is_schema = isinstance(schema, dict) and "properties" in schema and str(schema.get("type")).lower() == "object"
    described = is_schema or (kind == "function" and "description" in fields)
    return (described and "name" in fields) or {"instructions", "handoffs"} <= fields.keys()


def holds_no_call(key: str, value: Any) -> bool:
    """Whether a field can be passed over."""
    if key in ("tools", "functions") and isinstance(value, list):
        return all(isinstance(tool, dict) and _is_on_offer(fields_of(tool)) for tool in value)
    return value is None or key in TYPE_KEYS or bool(_NOT_THE_MODEL.fullmatch(key))


def _is_on_offer(tool: Fields) -> bool:
    """Whether a tool is only offered to the model. Some SDKs list under `tools` those that were used."""
    inner = fields_of(tool["function"]) if isinstance(tool.get("function"), dict) else {}
    used = {*ARGUMENT_KEYS, *HOLDERS, "tool_calls", "result", "status", "id"} - {"parameters"}
    described = {"type", "description", "input_schema", "function_declarations", "tool_spec"}
    return bool(described & tool.keys()) and used.isdisjoint([*tool, *inner])


def is_answer(fields: Fields, kind: str, key: str, holders: list[str], rest: Fields) -> bool:
    """Whether an object in which no call was found is known to have none."""
    reasons = [str(fields[name]).lower() for name in ("finish_reason", "stop_reason") if name in fields]
    if CALL.fullmatch(key) or any(map(SUGGESTIVE.search, reasons)):
        return False
    if kind:
        return bool(_ANSWER.fullmatch(kind))
    if reasons or any(name not in HOLDERS and isinstance(fields.get(name), dict) for name in holders):
        return True
    if {*HISTORIES, "choices", "candidates", "steps", "intermediate_steps", "new_items"} & fields.keys():
        return True
    unknown = [part for name, part in rest.items() if not _INERT.fullmatch(name)]
    if not holders:
        return key in ("content", "parts") and bool(fields) and not unknown
    return not any(isinstance(part, list | dict) and part for part in unknown)
