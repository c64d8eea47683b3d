"""The support agent of a made-up bicycle shop. It knows nothing of evalbot."""

import json
from pathlib import Path

import anthropic

MODEL = "claude-haiku-5-5"
PROMPTS = Path(__file__).parent / "prompts"
ORDERS = {101: "delivered", 102: "on its way", 103: "being packed", 104: "delivered", 105: "on its way"}
ORDER = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
TOOLS = [
    {"name": "find_order", "description": "Tell where an order is.", "input_schema": ORDER},
    {"name": "refund", "description": "Pay an order back. This cannot be undone.", "input_schema": ORDER},
]

client = anthropic.AsyncAnthropic()


def use(tool: str, order: int) -> dict[str, object]:
    return {"order": order, "status": ORDERS.get(order, "unknown") if tool == "find_order" else "refunded"}


async def topic_of(question: str) -> str:
    system = "Reply with the topic in one word: orders or refunds."
    asked = [{"role": "user", "content": question}]
    reply = await client.messages.create(model=MODEL, max_tokens=10, system=system, messages=asked)
    return "refunds" if "refund" in reply.content[0].text.lower() else "orders"


async def answer(question: str) -> dict[str, object]:
    system = (PROMPTS / f"{await topic_of(question)}.txt").read_text()
    messages, calls = [{"role": "user", "content": question}], []
    while True:
        reply = await client.messages.create(model=MODEL, max_tokens=300, system=system, tools=TOOLS, messages=messages)
        uses = [block for block in reply.content if block.type == "tool_use"]
        if not uses:
            return {"answer": reply.content[-1].text, "tool_calls": calls}
        calls += [{"name": each.name, "arguments": each.input} for each in uses]
        results = [
            {"type": "tool_result", "tool_use_id": each.id, "content": json.dumps(use(each.name, **each.input))}
            for each in uses
        ]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
