"""Tool calls as the SDKs write them. Each output calls `find` once, with order 7, unless its test says otherwise."""

import json
import random

import pytest

from evalbot.errors import Unscorable
from evalbot.messages.base import ToolCall
from evalbot.messages.calls import calls_of

ORDER = {"order": 7}
SPELT = json.dumps(ORDER)
FIND = ToolCall("find", ORDER)
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}
DECOY = {"type": "tool_use", "name": "refund", "input": {}}
"""What a tool may well return."""

CHAT = {"id": "c", "type": "function", "function": {"name": "find", "arguments": SPELT}}
RESPONSE = {"type": "function_call", "id": "fc", "call_id": "c", "name": "find", "arguments": SPELT}
ANTHROPIC = {"type": "tool_use", "id": "c", "name": "find", "input": ORDER}
VERCEL = {"type": "tool-call", "toolCallId": "c", "toolName": "find", "input": ORDER}
VERCEL_RESULT = VERCEL | {"type": "tool-result", "output": DECOY}
INVOCATION = {"state": "result", "toolCallId": "c", "toolName": "find", "args": ORDER, "result": DECOY}
LANGCHAIN = {
    "content": [ANTHROPIC],
    "additional_kwargs": {"tool_calls": [CHAT], "function_call": CHAT["function"]},
    "response_metadata": {"finish_reason": "tool_calls"},
    "name": "agent",
    "tool_calls": [{"name": "find", "args": ORDER, "id": "c", "type": "tool_call"}],
    "invalid_tool_calls": [],
}
LANGCHAIN_RESULT = {"type": "tool", "name": "find", "content": "shipped", "tool_call_id": "c"}


def assistant(**parts):
    return {"role": "assistant", **parts}


def constructed(name, fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain_core", "messages", name], "kwargs": fields}


SHAPES = {
    "chat, functions": assistant(content=None, tool_calls=None, function_call=CHAT["function"]),
    "chat, with definitions": {
        "tools": [{"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}],
        "tool_choice": "auto",
        "messages": [assistant(tool_calls=[CHAT])],
    },
    "responses": {
        "object": "response",
        "tools": [{"type": "web_search"}],
        "output": [RESPONSE],
        "parallel_tool_calls": True,
    },
    "responses, MCP": [
        {"type": "mcp_list_tools", "tools": [{"name": "refund", "input_schema": SCHEMA}]},
        {"type": "mcp_approval_request", "id": "r", "name": "find", "arguments": SPELT},
        {"type": "mcp_approval_response", "approval_request_id": "r", "approve": True},
        {"type": "mcp_call", "id": "m", "approval_request_id": "r", "name": "find", "arguments": SPELT, "output": "x"},
    ],
    "agents": [
        {"type": "tool_call_item", "raw_item": RESPONSE},
        {"type": "tool_call_output_item", "raw_item": {"type": "function_call_output"}, "output": DECOY},
    ],
    "anthropic, server": [ANTHROPIC | {"type": "server_tool_use"}, {"type": "web_search_tool_result", "content": []}],
    "anthropic, MCP": [ANTHROPIC | {"type": "mcp_tool_use"}, {"type": "mcp_tool_result", "content": [DECOY]}],
    "gemini": {"candidates": [{"content": {"parts": [{"functionCall": {"name": "find", "args": ORDER}}]}}]},
    "gemini, snake case": {
        "candidates": [{"content": {"role": "model", "parts": [{"text": "Shipped.", "function_call": None}]}}],
        "automatic_function_calling_history": [
            {"role": "model", "parts": [{"text": None, "function_call": {"id": None, "name": "find", "args": ORDER}}]},
            {"role": "user", "parts": [{"function_response": {"name": "find", "response": DECOY}}]},
        ],
    },
    "bedrock": {
        "output": {"message": assistant(content=[{"text": "Wait."}, {"toolUse": {"name": "find", "input": ORDER}}])},
        "stopReason": "tool_use",
    },
    "vercel, steps": {
        "toolCalls": [],
        "steps": [
            {"content": [VERCEL, VERCEL_RESULT], "toolCalls": [VERCEL], "toolResults": [VERCEL_RESULT]},
            {"content": [], "finishReason": "stop", "response": {"messages": [assistant(content=[VERCEL])]}},
        ],
    },
    "vercel 4, UI": assistant(
        toolInvocations=[INVOCATION], parts=[{"type": "tool-invocation", "toolInvocation": INVOCATION}]
    ),
    "vercel 5, UI": assistant(
        parts=[
            {"type": "step-start"},
            {"type": "tool-find", "toolCallId": "c", "state": "output-available", "input": ORDER, "output": DECOY},
        ]
    ),
    "vercel 5, dynamic": [VERCEL | {"type": "dynamic-tool", "state": "input-available"}],
    "langchain": {"messages": [{"type": "human", "content": "Hi"}, LANGCHAIN | {"type": "ai"}, LANGCHAIN_RESULT]},
    "langchain, to dict": [{"type": "ai", "data": LANGCHAIN}, {"type": "tool", "data": LANGCHAIN_RESULT}],
    "langchain, dumpd": [constructed("AIMessage", LANGCHAIN), constructed("ToolMessage", LANGCHAIN_RESULT)],
    "langchain, executor": {"output": "Done.", "intermediate_steps": [[{"tool": "find", "tool_input": ORDER}, "ok"]]},
    "langgraph, updates": [{"agent": {"messages": [LANGCHAIN]}}, {"tools": {"messages": [LANGCHAIN_RESULT]}}],
    "pydantic-ai": [
        {"kind": "response", "parts": [{"part_kind": "tool-call", "tool_name": "find", "args": SPELT}]},
        {"kind": "request", "parts": [{"part_kind": "tool-return", "tool_name": "find", "content": DECOY}]},
    ],
    "fenced": f"```json\n{json.dumps([ANTHROPIC])}\n```",
    "lines": f"{json.dumps(assistant(content='Wait.'))}\n{json.dumps(RESPONSE)}\n",
}


@pytest.mark.parametrize("name", SHAPES)
def test_the_call_is_read_once(name):
    assert calls_of(SHAPES[name]) == [FIND]


def test_a_built_in_tool_is_named_by_its_type():
    search = {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "q"}}
    files = {"type": "file_search_call", "id": "f", "queries": ["q"], "results": None}
    assert calls_of([search, files]) == [
        ToolCall("web_search", {"query": "q"}),
        ToolCall("file_search", {"queries": ["q"]}),
    ]
    assert calls_of({"parts": [{"executableCode": {"code": "1"}}]}) == [ToolCall("code_execution", {"code": "1"})]


def test_a_call_that_is_made_twice_counts_twice():
    for message in (assistant(tool_calls=[CHAT]), {"parts": [{"functionCall": {"name": "find", "args": ORDER}}]}):
        assert calls_of([message, message]) == [FIND, FIND]
    assert calls_of([CHAT, CHAT | {"id": "d"}]) == [FIND, FIND]
    assert calls_of([CHAT, ANTHROPIC]) == [FIND]


@pytest.mark.parametrize(
    "output",
    [
        {"output": "Hello!", "usage": {"tokens": 3}},
        {"answer": "Hello!", "sources": ["a"], "tool_calls": []},
        assistant(content=["I could call", "refund"], tool_calls=None),
        assistant(content=[{"type": "thinking", "thinking": "<tool_call>?"}, {"type": "text", "text": "No."}]),
        [{"type": "function", "function": {"name": "refund", "description": "Refunds.", "parameters": SCHEMA}}],
        [LANGCHAIN_RESULT, VERCEL_RESULT, {"type": "function", "name": "find", "content": "shipped"}],
        {"candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP", "safetyRatings": [{"a": 1}]}]},
        {"output": {"message": assistant(content=[{"reasoningContent": {"text": "Hm"}}, {"text": "Hi"}])}},
    ],
)
def test_an_answer_without_calls(output):
    assert calls_of(output) == []


@pytest.mark.parametrize(
    "output",
    [
        {},
        [{"type": "action", "name": "refund"}],
        [{"type": "new_block", "op": "refund"}],
        [{"type": "result", "content": "refund"}],
        [{"role": "tool_call", "content": "refund"}],
        {"output": "Done.", "ran": ["refund"]},
        {"output": "Done.", "tools": ["refund"]},
        {"output": "Done.", "steps": ["refund"]},
        {"tool_calls": "refund"},
        {"tool_calls": 2},
        {"output": "Done.", "num_tool_calls": 2},
        {"tool_calls": [{"function": {"arguments": "{}"}}]},
        {"tool_calls": [], "trace": [{"name": "refund", "args": {}}]},
        assistant(content="Done.", action="refund"),
        assistant(content=[{"invoke": {"op": "refund"}}]),
        assistant(content=[{"text": "Done.", "invoke": {"op": "refund"}}]),
        assistant(content='<tool_call>{"name": "refund"}</tool_call>'),
        {"choices": [{"finish_reason": "tool_calls", "message": assistant(content="")}]},
        {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]},
        '[{"name": "refund", "argu',
        "[{'name': 'refund'}]",
        'I will send {"name": "refund", "arguments": {}}',
        "content='' tool_calls=[{'id': 1}]",
        "refund(order=7)",
    ],
)
def test_what_might_hold_a_call_is_an_error(output):
    with pytest.raises(Unscorable, match="`field`"):
        calls_of(output)


def test_no_wrapping_hides_a_call():
    rng = random.Random(0)
    keys = ["data", "result", "content", "output", "steps", "events", "messages", "x", "text", "reasoning", "metadata"]
    beside = [{}, {"role": "assistant"}, {"type": "event"}, {"tool_calls": []}, {"content": "Done."}]
    for _ in range(3000):
        output = rng.choice([CHAT, RESPONSE, ANTHROPIC, VERCEL, {"name": "find", "args": ORDER}, LANGCHAIN])
        for _ in range(rng.randrange(4)):
            output = rng.choice(beside) | {rng.choice(keys): rng.choice([output, [output]])}
        try:
            assert calls_of(output) == [FIND], output
        except Unscorable:
            continue


def test_a_field_named_as_langchains_mark_needs_no_wrapped_message():
    assert calls_of({"lc": 1, "content": "Shipped."}) == []
