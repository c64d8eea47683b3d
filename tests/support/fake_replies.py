"""What the fake provider answers in each API: the whole reply, and the events of its stream."""

import base64
import json

ARGUMENTS = {"city": "Oslo"}
IMAGE_TOKENS = 1056


def reply_to(provider, asked, text):
    api = next((api for ending, api in _APIS.items() if asked.path.endswith(ending)), _gemini)
    return api(provider, asked, text)


def _anthropic(provider, asked, text):
    if tool := asked.tool:
        block = {"type": "tool_use", "id": provider.new_id("toolu"), "name": tool, "input": ARGUMENTS}
        empty, delta = block | {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(ARGUMENTS)}
    else:
        block = {"type": "text", "text": text}
        empty, delta = block | {"text": ""}, {"type": "text_delta", "text": text}
    stop = {"stop_reason": "tool_use" if tool else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": asked.tokens[0], "output_tokens": asked.tokens[1]}
    message = {"id": provider.new_id("msg"), "type": "message", "role": "assistant", "model": asked.model}
    if asked.body.get("thread"):
        provider.threads[message["id"]] = "open"
    started = message | {
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": usage | {"output_tokens": 1},
    }
    return message | stop | {"content": [block], "usage": usage}, [
        {"type": "message_start", "message": started},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": asked.tokens[1]}},
        {"type": "message_stop"},
    ]


def _chat(provider, asked, text):
    message, finish = {"role": "assistant", "content": text}, "stop"
    if tool := asked.tool:
        function = {"name": tool, "arguments": json.dumps(ARGUMENTS)}
        calls = [{"index": 0, "id": provider.new_id("call"), "type": "function", "function": function}]
        message, finish = {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls"
    usage = dict(zip(("prompt_tokens", "completion_tokens"), asked.tokens, strict=True), total_tokens=sum(asked.tokens))
    whole = {"id": provider.new_id("chatcmpl"), "object": "chat.completion", "created": 1, "model": "gpt-4o-2024-08-06"}
    last = {}
    if asked.is_for("groq"):
        whole["model"], last = asked.model, {"x_groq": {"id": provider.new_id("req"), "usage": usage}}
    elif asked.is_for("mistral"):
        whole["model"], last = asked.model, {"usage": usage}
    chunk = whole | {"object": "chat.completion.chunk"}
    counted = (asked.body.get("stream_options") or {}).get("include_usage")
    return whole | {"choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage}, [
        chunk | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        chunk | last | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        *([chunk | {"choices": [], "usage": usage}] if counted else []),
        "[DONE]",
    ]


def _responses(provider, asked, text):
    if tool := asked.tool:
        item = {"type": "function_call", "id": provider.new_id("fc"), "call_id": provider.new_id("call"), "name": tool}
        item, empty = item | {"arguments": json.dumps(ARGUMENTS)}, {"arguments": ""}
        deltas = [{"type": "response.function_call_arguments.delta", "delta": item["arguments"]}]
    else:
        part = {"type": "output_text", "text": text, "annotations": []}
        item = {"type": "message", "id": provider.new_id("msg"), "role": "assistant", "content": [part]}
        empty = {"content": []}
        deltas = [
            {"type": "response.content_part.added", "content_index": 0, "part": part | {"text": ""}},
            {"type": "response.output_text.delta", "content_index": 0, "delta": text, "logprobs": []},
        ]
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    usage = dict(zip(("input_tokens", "output_tokens"), asked.tokens, strict=True), total_tokens=sum(asked.tokens))
    response = {"id": provider.new_id("resp"), "object": "response", "created_at": 1, "model": asked.model}
    response |= {"instructions": asked.body.get("instructions"), "tools": asked.body.get("tools", []), "error": None}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto"}
    whole = response | {"status": "completed", "output": [item | {"status": "completed"}], "usage": usage | details}
    events = [
        {"type": "response.created", "response": response | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | empty | {"status": "in_progress"}},
        *(delta | {"item_id": item["id"], "output_index": 0} for delta in deltas),
        {"type": "response.output_item.done", "output_index": 0, "item": whole["output"][0]},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _embeddings(provider, asked, text):
    usage = {"prompt_tokens": asked.tokens[0], "total_tokens": asked.tokens[0]}
    data = [{"object": "embedding", "index": 0, "embedding": [0.6, 0.8]}]
    whole = {"object": "list", "model": asked.model, "data": data, "usage": usage}
    if asked.is_for("mistral"):
        whole |= {"id": provider.new_id("embd"), "usage": usage | {"completion_tokens": 0}}
    return whole, []


def _gemini(provider, asked, text):
    part = {"functionCall": {"name": asked.tool, "args": ARGUMENTS}} if asked.tool else {"text": text}
    usage = dict(zip(("promptTokenCount", "candidatesTokenCount"), asked.tokens, strict=True))
    whole = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}],
        "usageMetadata": usage | {"totalTokenCount": sum(asked.tokens)},
        "modelVersion": "gemini-2.5-flash",
    }
    return whole, [whole]


def _interactions(provider, asked, text):
    if tool := asked.tool:
        step = {"type": "function_call", "id": provider.new_id("call"), "name": tool, "arguments": ARGUMENTS}
        empty, delta = step | {"arguments": {}}, {"type": "arguments_delta", "arguments": json.dumps(ARGUMENTS)}
    else:
        delta = {"type": "text", "text": text}
        step, empty = {"type": "model_output", "content": [delta]}, {"type": "model_output"}
    usage = dict(zip(("total_input_tokens", "total_output_tokens"), asked.tokens, strict=True))
    usage |= {"total_tokens": sum(asked.tokens), "total_thought_tokens": 0, "total_cached_tokens": 0}
    interaction = {"id": provider.new_id("v1"), "object": "interaction", "model": asked.model}
    ended = interaction | {"status": "requires_action" if tool else "completed", "usage": usage}
    return ended | {"steps": [step]}, [
        {"event_type": "interaction.created", "interaction": interaction | {"status": "in_progress"}},
        {"event_type": "step.start", "index": 0, "step": empty},
        {"event_type": "step.delta", "index": 0, "delta": delta},
        {"event_type": "step.stop", "index": 0},
        {"event_type": "interaction.completed", "interaction": ended},
        "[DONE]",
    ]


def _converse(provider, asked, text):
    """Each event is a pair, since Bedrock gives its name in a header."""
    block, delta, start = {"text": text}, {"text": text}, []
    if tool := asked.tool:
        call = {"toolUseId": provider.new_id("tooluse"), "name": tool}
        block, delta = {"toolUse": call | {"input": ARGUMENTS}}, {"toolUse": {"input": json.dumps(ARGUMENTS)}}
        start = [("contentBlockStart", {"contentBlockIndex": 0, "start": {"toolUse": call}})]
    stop = {"stopReason": "tool_use" if tool else "end_turn"}
    usage = dict(zip(("inputTokens", "outputTokens"), asked.tokens, strict=True), totalTokens=sum(asked.tokens))
    metadata = {"usage": usage, "metrics": {"latencyMs": 1}}
    return {"output": {"message": {"role": "assistant", "content": [block]}}} | stop | metadata, [
        ("messageStart", {"role": "assistant"}),
        *start,
        ("contentBlockDelta", {"contentBlockIndex": 0, "delta": delta}),
        ("contentBlockStop", {"contentBlockIndex": 0}),
        ("messageStop", stop),
        ("metadata", metadata),
    ]


def _invoke(provider, asked, text):
    if "embed" in asked.model:
        return {"embedding": [0.6, 0.8], "inputTextTokenCount": asked.tokens[0]}, []
    whole, events = _anthropic(provider, asked, text)
    counts = dict(zip(("inputTokenCount", "outputTokenCount"), asked.tokens, strict=True))
    events[-1]["amazon-bedrock-invocationMetrics"] = counts | {"invocationLatency": 1, "firstByteLatency": 1}
    return whole, [("chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}) for event in events]


def _image(provider, asked, text):
    asked.tokens = asked.tokens[0], IMAGE_TOKENS
    usage = dict(zip(("input_tokens", "output_tokens"), asked.tokens, strict=True), total_tokens=sum(asked.tokens))
    usage["input_tokens_details"] = {"text_tokens": asked.tokens[0], "image_tokens": 0}
    usage["output_tokens_details"] = {"text_tokens": 0, "image_tokens": IMAGE_TOKENS}
    return {"created": 1, "data": [{"b64_json": base64.b64encode(text.encode()).decode()}], "usage": usage}, []


def _rerank(provider, asked, text):
    count = len(asked.body["documents"])
    results = [{"index": index, "relevance_score": 1 / (index + 1)} for index in range(count)]
    return {"id": provider.new_id("rerank"), "results": results, "meta": {"billed_units": {"search_units": 1}}}, []


def _transcription(provider, asked, text):
    usage = dict(zip(("input_tokens", "output_tokens"), asked.tokens, strict=True), total_tokens=sum(asked.tokens))
    usage |= {"type": "tokens", "input_token_details": {"text_tokens": 0, "audio_tokens": asked.tokens[0]}}
    whole = {"text": text, "usage": {"type": "duration", "seconds": 60} if "whisper" in asked.model else usage}
    return whole, [{"type": "transcript.text.delta", "delta": text}, {"type": "transcript.text.done"} | whole]


_APIS = {
    ("/messages", ":rawPredict", ":streamRawPredict"): _anthropic,
    "/completions": _chat,
    "/responses": _responses,
    "/embeddings": _embeddings,
    "/interactions": _interactions,
    ("/converse", "/converse-stream"): _converse,
    ("/invoke", "/invoke-with-response-stream"): _invoke,
    ("/images/generations", "/images/edits"): _image,
    "/rerank": _rerank,
    "/audio/transcriptions": _transcription,
}
