"""A model on loopback that speaks Anthropic's API, passes every answer after a fixed wait, and counts its calls."""

import asyncio
import json
import socket
import threading
from typing import Any

LATENCY = 0.2
PASSING = {"string": "Fine.", "boolean": True, "integer": 5, "number": 1.0}


class ModelServer:
    def __init__(self) -> None:
        self.calls = self.most_at_once = self._waiting = 0
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        threading.Thread(target=asyncio.run, args=[self._serve(listener)], daemon=True).start()

    def reset(self) -> None:
        self.calls = self.most_at_once = 0

    async def _serve(self, listener: socket.socket) -> None:
        server = await asyncio.start_server(self._talk, sock=listener, backlog=1024)
        await server.serve_forever()

    async def _talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().strip().split("\r\n")
                headers = dict(line.split(":", 1) for line in lines)
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                if first.split()[1].partition("?")[0] == "/v1/messages":
                    status, reply = "200 OK", json.dumps(await self._answer(json.loads(body)))
                else:
                    status, reply = "404 Not Found", "{}"
                head = f"HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {len(reply)}"
                writer.write(f"{head}\r\n\r\n{reply}".encode())
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()

    async def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        self.calls += 1
        self._waiting += 1
        self.most_at_once = max(self.most_at_once, self._waiting)
        await asyncio.sleep(LATENCY)
        self._waiting -= 1
        block = _ruling(request)
        return {
            "id": f"msg_{self.calls}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [block],
            "stop_reason": "tool_use" if block["type"] == "tool_use" else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": 200, "output_tokens": 20},
        }


def _ruling(request: dict[str, Any]) -> dict[str, Any]:
    """A pass, in the form that the request asks for."""
    if tools := request.get("tools"):
        tool = tools[0]
        return {"type": "tool_use", "id": "toolu_1", "name": tool["name"], "input": _passing(tool["input_schema"])}
    if form := request.get("output_config", {}).get("format"):
        text = json.dumps(_passing(form["schema"]))
    else:
        text = json.dumps({"reason": "Fine.", "pass": True, "score": 1.0})
    return {"type": "text", "text": text}


def _passing(schema: dict[str, Any]) -> Any:
    if "properties" in schema:
        return {name: _passing(part) for name, part in schema["properties"].items()}
    return PASSING[schema["type"]]
