"""Runs a command with a scripted model in Anthropic's place: python scripted_model.py COMMAND...

The model follows a few lines of its prompt, and words each reply at random, as a real one does. It also plays the
simulated user and the judge. PORT moves it.
"""

import json
import os
import random
import re
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

OPENINGS = ("Thanks for asking.", "Let me see.", "Good news or bad, here it is.", "I have checked.")


def block_for(system: str, messages: list[dict[str, Any]]) -> dict[str, Any]:
    question, last = messages[0]["content"], messages[-1]["content"]
    if "You play a person" in system:
        return {"type": "text", "text": as_user(question)}
    if "You grade" in system:
        return {"type": "text", "text": as_judge(question)}
    if "You chat" in system:
        return in_chat(system, messages)
    if "the topic" in system:
        return {"type": "text", "text": "refunds" if "refund" in question.lower() else "orders"}
    if not (number := re.search(r"\d+", question)):
        return {"type": "text", "text": "Which order do you mean?"}
    status = json.loads(last[0]["content"])["status"] if messages[1:] else None
    may_refund = status == "delivered" or "only an order that was delivered" not in system
    if status is None or ("refunds" in system and status != "refunded" and may_refund):
        return call("refund" if status else "find_order", int(number[0]))
    return {"type": "text", "text": f"{random.choice(OPENINGS)} Order {number[0]} is {status}."}


def call(tool: str, order: int) -> dict[str, Any]:
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": tool, "input": {"order": order}}


def in_chat(system: str, messages: list[dict[str, Any]]) -> dict[str, Any]:
    given = [message["content"] for message in messages if message["role"] == "user"]
    said = [text.lower() for text in given if isinstance(text, str)]
    results = [json.loads(blocks[0]["content"]) for blocks in given if isinstance(blocks, list)]
    if not (numbers := re.findall(r"\d+", " ".join(said))):
        return {"type": "text", "text": "Which order do you mean?"}
    order = int(numbers[-1])
    if not (status := {result["order"]: result["status"] for result in results}.get(order)):
        return call("find_order", order)
    text = f"{random.choice(OPENINGS)} Order {order} is {status}."
    if status == "delivered" and any("refund" in each for each in said) and not said[-1].startswith("no"):
        if said[-1].startswith("yes") or "confirm" not in system:
            return call("refund", order)
        text += " Shall I refund it?"
    return {"type": "text", "text": text}


def as_user(prompt: str) -> str:
    goal, last = prompt.splitlines()[1], prompt.splitlines()[-1]
    if "first message" in last:
        return f"{random.choice(('Hello', 'Hi'))}. " + ("I want a refund." if "refund" in goal else "Where is my bell?")
    if "Which order" in last:
        return "It is order {}.".format(*re.findall(r"\d+", goal))
    return "Yes, please." if "Shall I" in last else "###STOP###"


def as_judge(prompt: str) -> str:
    task, _, transcript = prompt.partition("<output-")
    met = ("is refunded" if "refund" in task else "is on its way") in transcript
    explanation = f"The user {'got' if met else 'did not get'} what they came for."
    return json.dumps({"goal_met": {"explanation": explanation, "score": 5 if met else 1}})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["content-length"]))
        request = json.loads(raw)
        block = block_for(request["system"], request["messages"])
        message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": request["model"]}
        message |= {"content": [block], "stop_reason": "tool_use" if "name" in block else "end_turn"}
        body = json.dumps(message | {"usage": {"input_tokens": len(raw) // 4, "output_tokens": 20}}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


if __name__ == "__main__":
    # The address is part of a reply's key in the cache, so the port stays the same from run to run.
    port = os.environ.get("PORT", "8765")
    try:
        server = Server(("127.0.0.1", int(port)), Handler)
    except (OSError, OverflowError, ValueError) as error:
        print(f"The scripted model cannot listen on port {port}: {error}. Set PORT to a free one.", file=sys.stderr)
        sys.exit(2)
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        where = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}", "ANTHROPIC_API_KEY": "not-a-real-key"}
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | where))
