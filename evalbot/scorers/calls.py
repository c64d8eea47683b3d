"""Finds the tool calls in an agent's output, and their results, as the common SDKs write them.

One walk serves them all, since they differ mostly in spelling. It reads a call wherever something says that it is
one, passes over results, definitions and other speakers, and refuses whatever else might hold a call.
"""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from evalbot.errors import Unscorable
from evalbot.files import limits
from evalbot.files.fences import unwrapped
from evalbot.files.values import MISSING, composed, parsed
from evalbot.scorers.reference import quoted, same

# Keys and types are compared in snake case. A kind is an object's type, or the key that it stands under.
NAME_KEYS = ("tool_name", "name", "tool")
ARGUMENT_KEYS = ("arguments", "args", "input", "parameters", "tool_input", "tool_args", "tool_kwargs", "params")
_ID_KEYS = ("tool_call_id", "tool_use_id", "call_id", "approval_request_id", "id")
_TYPE_KEYS = ("type", "part_kind", "kind", "role", "object")
_HOLDERS = (
    *("automatic_function_calling_history", "intermediate_steps", "steps", "messages", "message_history", "new_items"),
    *("choices", "candidates", "message", "delta", "raw_item", "content", "parts", "output"),
)
"""The keys that lead to a model's answer, the earlier turns first. All that they hold must be recognised."""
_HISTORIES = {"messages", "message_history"}
_CALL = re.compile(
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
_RESULT = re.compile(r"tool|function|tool_message|(\w+_)?(tool|call|function)_(result|output|return|response)s?")
_RESULT_KEYS = ("content", "output", "result", "response")
_TEXT_KEYS = {"type", "text", "citations", "annotations", "cache_control"}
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
_SUGGESTIVE = re.compile(r"(?<![a-z])(tool|call|called|function|action|invocation|command|trajectory)s?(?![a-z])")
_ABOUT_CALLS = re.compile(r"(?<![a-z])(available|allowed|max|parallel|ids?|plan|tokens?|details)(?![a-z])")
_CALL_IN_TEXT = re.compile(
    r"""<\|?(tool_call|tool_use|tool_code|function_call|function=|invoke\s|python_tag)|\[TOOL_CALLS\]|^Action Input:"""
    r"""|["']?\b(tool_?[cC]alls|function_?[cC]all)["']?(: ?|=)[\[{A-Z](?!\])|\A\s*[\w.]+\(.*\)\s*\Z"""
    r"""|["'](name|tool|toolName|action)["']: ?["'][\w.-]+["'],\s*["'](arguments|args|\w*input|parameters)["']""",
    re.MULTILINE,
)


class ToolCall(NamedTuple):
    name: str
    arguments: Any
    """MISSING where none are stated."""


class Found(NamedTuple):
    call: ToolCall
    id: Any
    written: Any


class ToolResult(NamedTuple):
    value: Any
    id: Any = None
    name: Any = None
    call: Any = None
    """The call as it was written, where that holds its own result."""


def calls_of(output: Any) -> list[ToolCall]:
    """Raises `Unscorable` for an output that might hold a call which cannot be read."""
    return [found.call for found in found_in(output)]


def found_in(output: Any) -> list[Found]:
    return _walk(_decoded(output), "output")


def results_of(output: Any) -> list[Any]:
    """For each call of `calls_of`, its result, or MISSING."""
    calls = found_in(output)
    unanswered, values = list(calls), {}
    for result in [*filter(None, map(own_result, calls)), *results_in(_decoded(output))]:
        values[id(pop_answered(unanswered, result))] = result.value
    return [values.get(id(call), MISSING) for call in calls]


def results_in(value: Any, key: str = "") -> list[ToolResult]:
    """The results that stand apart from their calls."""
    if isinstance(value, list):
        return [result for item in value for result in results_in(item, key)]
    if not isinstance(value, dict):
        return []
    fields = _fields(value)
    kind, given = _kind(fields), next((fields[name] for name in _RESULT_KEYS if name in fields), MISSING)
    whole = given is not MISSING and _RESULT.fullmatch(kind or key)
    is_call = kind in ("tool", "function") and _first(fields, ARGUMENT_KEYS) is not MISSING
    inner = [result for name, part in fields.items() for result in results_in(part, name)]
    if not whole or is_call or (inner and kind == "tool"):  # Vercel's message of that role holds several
        return inner
    return [ToolResult(_unwrapped(given), _first(fields, _ID_KEYS, None), _first(fields, NAME_KEYS, None))]


def own_result(found: Found) -> ToolResult | None:
    """That of a call such as `{name, arguments, result}`."""
    written = found.written if isinstance(found.written, dict) else {}
    key = next((key for key in ("result", "output") if written.get(key) is not None), None)
    return ToolResult(_unwrapped(written[key]), call=written) if key else None


def pop_answered(unanswered: list[Found], result: ToolResult) -> Found | None:
    """Take out the call that a result belongs to: by its id, or where either has none, by its name."""
    for at, found in enumerate(unanswered):
        by_id = found.id and result.id
        fits = str(found.id) == str(result.id) if by_id else result.name in (None, found.call.name)
        if found.written is result.call if result.call else fits:
            return unanswered.pop(at)
    return None


def _unwrapped(value: Any) -> Any:
    """A result that is blocks of text is that text, and JSON text is its value."""
    if isinstance(value, list) and value and all(isinstance(b, dict) and isinstance(b.get("text"), str) for b in value):
        value = "\n".join(block["text"] for block in value) if all(b.keys() <= _TEXT_KEYS for b in value) else value
    return composed(parsed(value))


def _decoded(output: Any) -> Any:
    value = parsed(unwrapped(output)) if isinstance(output, str) else output
    if isinstance(value, str) and re.match(r"""\s*(\[\s*[{"']|\{\s*["'])""", value):
        value = [parsed(line) for line in value.split("\n") if line.strip()]
        if any(isinstance(line, str) for line in value):  # neither JSON nor JSON Lines
            raise _unknown(output)
    if limits.too_deep(value):
        raise Unscorable(f"the output is {limits.TOO_DEEP}.")
    return value


def call_in(item: dict[str, Any]) -> ToolCall | None:
    """The call that an object is, given that it stands where a call should."""
    fields = _fields(item)
    kind = _kind(fields)
    if "role" in fields or (kind and not _CALL.fullmatch(kind)):
        return None
    if isinstance(fields.get("function"), dict):
        fields = _fields(fields["function"])
    name = _first(fields, NAME_KEYS)
    return _call(name, _first(fields, ARGUMENT_KEYS)) if isinstance(name, str) else None


def _walk(value: Any, key: str, *, aside: bool = False) -> list[Found]:
    """`aside` is off the way to the answer, as in metadata. There, only what suggests a call must be recognised."""
    listed = bool(_CALL.fullmatch(key))
    value = parsed(value) if listed else value
    if isinstance(value, dict):
        return _in_object(value, key, aside=aside and not listed)
    if isinstance(value, list):
        return _in_list(value, key, aside=aside and not listed)
    if value is None or value == "" or (aside and not listed):
        return []
    if listed or not isinstance(value, str) or _CALL_IN_TEXT.search(value):
        raise _unknown(value)
    return []


def _in_list(items: list[Any], key: str, *, aside: bool) -> list[Found]:
    found: list[Found] = []
    by_id: dict[str, list[Found]] = {}
    for item in items:
        if key == "intermediate_steps" and isinstance(item, list):
            some = _walk(item[:1], "output")  # an action, and its result
        elif isinstance(item, str) and not aside and key not in ("content", "parts"):
            if key != "output" and not _CALL.fullmatch(key):
                raise _unknown(items)
            some = [Found(_call(item, MISSING), None, item)]
        else:
            some = _walk(item, key, aside=aside)
        # A step repeats the calls of those before it. But some servers use one id again in each turn.
        turn = isinstance(item, dict) and bool(_kind(_fields(item)) or call_in(item))
        for new in some:
            earlier = by_id.setdefault(str(new.id), []) if new.id else []
            if not any(_same(old.call, new.call) and not (turn and old.written == new.written) for old in earlier):
                found.append(new)
                earlier.append(new)
    return found


def _in_object(item: dict[str, Any], key: str, *, aside: bool) -> list[Found]:
    fields = _fields(item)
    kind = _kind(fields)
    if call := _typed_call(fields, kind):
        return [Found(call, _first(fields, _ID_KEYS, None), item)]
    if _is_no_call(fields, kind):
        return []
    holders = [name for name in _HOLDERS if name in fields]
    holders += [name for name, part in fields.items() if isinstance(part, dict) and _HISTORIES & part.keys()]
    holders += ["data"] if kind == "ai" else ["kwargs"] if "lc" in fields else []
    lists = [name for name in fields if _CALL.fullmatch(name) and name not in ("function", "tool")]
    lists = [name for name in lists if not (aside and isinstance(fields[name], int))]  # a count, as in a usage
    has_arguments = _first(fields, ARGUMENT_KEYS) is not MISSING
    holds_more = lists or (not has_arguments and any(isinstance(fields.get(name), list | dict) for name in holders))
    if not holds_more and (call := call_in(item)):
        if kind or not (aside or key == "steps"):
            return [Found(call, _first(fields, _ID_KEYS, None), item)]
        if has_arguments or not aside:
            raise _unknown(item)
    elif has_arguments and not lists and isinstance(_first(fields, NAME_KEYS), str):
        raise _unknown(item)

    holders += ["text"] if isinstance(fields.get("text"), str) else []
    read = dict.fromkeys([*lists, *holders])
    rest = {name: part for name, part in fields.items() if name not in read and not _holds_no_call(name, part)}
    views = [_walk(fields.get(name), name, aside=aside and name not in lists) for name in read]
    beside = {name: _walk(part, "", aside=True) for name, part in rest.items()}
    found = _merged([*views, *beside.values(), _built_in(fields)])
    names = [each.call.name for each in found]
    for name, part in rest.items():
        explained = beside[name] or part == names or ((found or aside) and isinstance(part, int | float))
        if part and not explained and _SUGGESTIVE.search(name) and not _ABOUT_CALLS.search(name):
            raise _unknown({name: part})
    if found or lists:
        return found
    if _SUGGESTIVE.search(kind) or not (aside or _is_an_answer(fields, kind, key, holders, rest)):
        raise _unknown(item)
    return []


def _typed_call(fields: dict[str, Any], kind: str) -> ToolCall | None:
    """The calls that have their tool's name in their type."""
    written = fields.get("type")
    if not isinstance(written, str) or _first(fields, ("tool_name", "name")) is not MISSING:
        return None
    if written.startswith("tool-") and {"tool_call_id", "state"} <= fields.keys():  # a part of Vercel's UI message
        return _call(written.removeprefix("tool-"), fields.get("input", MISSING))
    if kind.endswith("_call") and not _CALL.fullmatch(kind):  # a tool that is built into OpenAI's API
        left_out = {"type", "status", "result", "results", "output", "outputs", *_ID_KEYS}
        arguments = fields.get("action") or {key: part for key, part in fields.items() if key not in left_out and part}
        return _call(kind.removesuffix("_call"), arguments)
    return None


def _built_in(fields: dict[str, Any]) -> list[Found]:
    """Gemini's own tools."""
    code, queries = fields.get("executable_code"), fields.get("web_search_queries")
    uses = {"code_execution": code, "google_search": queries and {"queries": queries}}
    return [Found(_call(name, arguments), None, fields) for name, arguments in uses.items() if arguments]


def _is_no_call(fields: dict[str, Any], kind: str) -> bool:
    role = fields.get("role")
    if isinstance(role, str) and (role in ("tool", "function") or _NOT_THE_MODEL.fullmatch(_snake(role))):
        return True
    if kind in ("tool", "function"):  # LangChain's results have these types too
        message = fields["data"] if isinstance(fields.get("data"), dict) else fields
        if "content" in message and "function" not in message and _first(message, ARGUMENT_KEYS) is MISSING:
            return True
    inert = _INERT.fullmatch(kind) or (fields.get("thought") is True and fields.get("text"))
    return bool(inert or _NOT_THE_MODEL.fullmatch(kind)) or _is_definition(fields, kind)


def _is_definition(fields: dict[str, Any], kind: str) -> bool:
    """Of a tool, or of an agent."""
    if isinstance(fields.get("function"), dict):
        fields = _fields(fields["function"])
    if any(fields.get(key) is not None for key in ("arguments", "args", "input")):
        return False
    schema = _first(fields, ("input_schema", "parameters", "parameters_json_schema", "params_json_schema"))
    is_schema = isinstance(schema, dict) and "properties" in schema and str(schema.get("type")).lower() == "object"
    described = is_schema or (kind == "function" and "description" in fields)
    return (described and "name" in fields) or {"instructions", "handoffs"} <= fields.keys()


def _holds_no_call(key: str, value: Any) -> bool:
    if key in ("tools", "functions") and isinstance(value, list):
        return all(isinstance(tool, dict) and _is_on_offer(_fields(tool)) for tool in value)
    return value is None or key in _TYPE_KEYS or bool(_NOT_THE_MODEL.fullmatch(key))


def _is_on_offer(tool: dict[str, Any]) -> bool:
    """Some SDKs list under `tools` those that were used."""
    inner = _fields(tool["function"]) if isinstance(tool.get("function"), dict) else {}
    used = {*ARGUMENT_KEYS, *_HOLDERS, "tool_calls", "result", "status", "id"} - {"parameters"}
    described = {"type", "description", "input_schema", "function_declarations", "tool_spec"}
    return bool(described & tool.keys()) and used.isdisjoint([*tool, *inner])


def _is_an_answer(fields: dict[str, Any], kind: str, key: str, holders: list[str], rest: dict[str, Any]) -> bool:
    """Whether an object in which no call was found is known to have none."""
    reasons = [str(fields[name]).lower() for name in ("finish_reason", "stop_reason") if name in fields]
    if _CALL.fullmatch(key) or any(map(_SUGGESTIVE.search, reasons)):
        return False
    if kind:
        return bool(_ANSWER.fullmatch(kind))
    if reasons or any(name not in _HOLDERS and isinstance(fields[name], dict) for name in holders):
        return True
    if {*_HISTORIES, "choices", "candidates", "steps", "intermediate_steps", "new_items"} & fields.keys():
        return True
    unknown = [part for name, part in rest.items() if not _INERT.fullmatch(name)]
    if not holders:
        return key in ("content", "parts") and bool(fields) and not unknown
    return not any(isinstance(part, list | dict) and part for part in unknown)


def _merged(views: list[list[Found]]) -> list[Found]:
    """An object may list a call under several keys. The fullest list gives the order."""
    merged: list[Found] = []
    for view in sorted(filter(None, views), key=len, reverse=True):
        unmatched = list(merged)
        for new in view:
            twins = (at for at, old in enumerate(unmatched) if _is_twin(old, new))
            if (at := next(twins, None)) is None:
                merged.append(new)
            else:
                del unmatched[at]
    return merged


def _is_twin(old: Found, new: Found) -> bool:
    return (old.id, old.call.name) == (new.id, new.call.name) if old.id and new.id else _same(old.call, new.call)


def _same(left: ToolCall, right: ToolCall) -> bool:
    return left.name == right.name and same(given(left), given(right))


def given(call: ToolCall) -> Any:
    return {} if call.arguments is MISSING else call.arguments


def _call(name: str, arguments: Any) -> ToolCall:
    return ToolCall(composed(name), composed(parsed(arguments)))


def _fields(item: dict[str, Any]) -> dict[str, Any]:
    return {_snake(str(key)): value for key, value in item.items()}


def _kind(fields: dict[str, Any]) -> str:
    if "lc" in fields and isinstance(path := fields.get("id"), list) and path:  # LangChain names the class
        return _snake(str(path[-1]))
    return next((_snake(fields[key]) for key in _TYPE_KEYS if isinstance(fields.get(key), str)), "")


def _first(fields: dict[str, Any], keys: tuple[str, ...], default: Any = MISSING) -> Any:
    return next((fields[key] for key in keys if fields.get(key) not in (None, "")), default)


@lru_cache(maxsize=4096)
def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[-. ]", "_", name[:100]).lower().strip("_")


def _unknown(value: Any) -> Unscorable:
    return Unscorable(
        f"{quoted(value)} may hold a tool call, in a shape that is not known. Return a list of `{{name, arguments}}`, "
        "or name the part that holds the calls in `field`."
    )
