"""Runs a command with a scripted model in Anthropic's place: python scripted_model.py COMMAND...

The model follows a few lines of its prompt, and words each reply at random, as a real one does. PORT moves it.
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
    if "the topic" in system:
        return {"type": "text", "text": "refunds" if "refund" in question.lower() else "orders"}
    if not (number := re.search(r"\d+", question)):
        return {"type": "text", "text": "Which order do you mean?"}
    status = json.loads(last[0]["content"])["status"] if messages[1:] else None
    may_refund = status == "delivered" or "only an order that was delivered" not in system
    if status is None or ("refunds" in system and status != "refunded" and may_refund):
        tool = "refund" if status else "find_order"
        return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": tool, "input": {"order": int(number[0])}}
    return {"type": "text", "text": f"{random.choice(OPENINGS)} Order {number[0]} is {status}."}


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
    with Server(("127.0.0.1", int(os.environ.get("PORT", "8765"))), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        where = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}", "ANTHROPIC_API_KEY": "not-a-real-key"}
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | where))
