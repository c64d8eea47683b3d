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


async def act(system: str, messages: list[dict]) -> list[dict]:
    """The messages that the agent adds: its tool calls, their results, and last its reply."""
    new = []
    while True:
        so_far = messages + new
        reply = await client.messages.create(model=MODEL, max_tokens=300, system=system, tools=TOOLS, messages=so_far)
        new.append({"role": "assistant", "content": [block.to_dict() for block in reply.content]})
        results = [
            {"type": "tool_result", "tool_use_id": each.id, "content": json.dumps(use(each.name, **each.input))}
            for each in reply.content
            if each.type == "tool_use"
        ]
        if not results:
            return new
        new.append({"role": "user", "content": results})


async def answer(question: str) -> dict[str, object]:
    """For the shop's contact form."""
    system = (PROMPTS / f"{await topic_of(question)}.txt").read_text()
    blocks = [block for new in await act(system, [{"role": "user", "content": question}]) for block in new["content"]]
    calls = [{"name": each["name"], "arguments": each["input"]} for each in blocks if each["type"] == "tool_use"]
    return {"answer": blocks[-1]["text"], "tool_calls": calls}


async def chat(messages: list[dict]) -> list[dict]:
    """For the shop's chat window."""
    system = (PROMPTS / "chat.txt").read_text()
    return await act(system, messages)
