"""The `app.py` of every made-up project. The `settings.json` beside it says which features it has."""

import json
import os
import threading
import urllib.error
import urllib.request
from pathlib import Path

from parsing import parse

HERE = Path(__file__).resolve().parent
SETTINGS = json.loads((HERE / "settings.json").read_text())
FEATURES = set(SETTINGS["features"])
PATIENT_SECONDS = 50
SCHEMA = {"type": "object", "properties": {"session": {"type": "string"}, "question": {"type": "string"}}}


def new_id():
    import uuid

    return uuid.uuid4().hex if SETTINGS["ids_in_hex"] else str(uuid.uuid4())


class Chat:
    """OpenAI's API. A reply is read as its text, the id of its tool call, and that call's arguments."""

    variable, path = "OPENAI_BASE_URL", "/chat/completions"
    tools = [{"type": "function", "function": {"name": "look_up", "parameters": SCHEMA}}]

    def credentials(self, key):
        return {"authorization": f"Bearer {key}"}

    def body(self, system, messages):
        return {"messages": [{"role": "system", "content": system}, *messages]}

    def read(self, reply):
        return self.joined([reply["choices"][0]["message"]])

    def read_stream(self, events):
        return self.joined([event["choices"][0]["delta"] for event in events])

    def joined(self, parts):
        calls = [call for part in parts for call in part.get("tool_calls", [])]
        if calls:
            return "", calls[0]["id"], json.loads("".join(call["function"]["arguments"] for call in calls))
        return "".join(part.get("content", "") for part in parts), None, None

    def tool_turn(self, call_id, arguments, result):
        function = {"name": "look_up", "arguments": json.dumps(arguments)}
        return [
            {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": call_id, "content": result},
        ]


class Messages:
    """Anthropic's API, read in the same way."""

    variable, path = "ANTHROPIC_BASE_URL", "/v1/messages"
    tools = [{"name": "look_up", "input_schema": SCHEMA}]

    def credentials(self, key):
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}

    def body(self, system, messages):
        return {"system": system, "messages": messages}

    def read(self, reply):
        [block] = reply["content"]
        return block.get("text", ""), block.get("id"), block.get("input")

    def read_stream(self, events):
        [block] = [event["content_block"] for event in events if event["type"] == "content_block_start"]
        deltas = [event["delta"] for event in events if event["type"] == "content_block_delta"]
        if block["type"] == "tool_use":
            return "", block["id"], json.loads("".join(delta["partial_json"] for delta in deltas))
        return "".join(delta["text"] for delta in deltas), None, None

    def tool_turn(self, call_id, arguments, result):
        return [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": call_id, "name": "look_up", "input": arguments}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": result}]},
        ]


API = Messages() if "anthropic" in FEATURES else Chat()


def post(body, session, timeout):
    key = (HERE / "key.txt").read_text() if "key from a file" in FEATURES else os.environ[SETTINGS["key_variable"]]
    headers = {"content-type": "application/json", **API.credentials(key), **SETTINGS["headers"]}
    if "made-up ids" in FEATURES:
        headers["x-correlation-id"] = new_id()
    if SETTINGS["session_place"] == "header":
        headers["x-session-id"] = session
    if SETTINGS["session_place"] == "field":
        body = body | {"metadata": {"user_id": session}}
    request = urllib.request.Request(os.environ[API.variable] + API.path, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request, timeout=timeout) as reply:
        if "rate-limit header" in FEATURES and int(reply.headers["x-ratelimit-remaining-requests"]) < 1:
            raise RuntimeError("No requests are left.")
        if "stream" in FEATURES:
            return API.read_stream([json.loads(line[6:]) for line in reply if line.startswith(b"data: {")])
        return API.read(json.load(reply))


def post_with_retries(body, session, timeout):
    retries = 2 if "retries" in FEATURES else 0
    for _ in range(retries):
        try:
            return post(body, session, timeout)
        except urllib.error.HTTPError as error:
            if error.code in (401, 404):
                raise
        except TimeoutError:
            pass
    return post(body, session, timeout)


def ask(question, session, system, messages):
    body = {"model": SETTINGS["model"], "max_tokens": 200, **API.body(system, messages)}
    if "stream" in FEATURES:
        body["stream"] = True
    if "tool loop" in FEATURES:
        body["tools"] = API.tools
    try:
        return post_with_retries(body, session, SETTINGS["timeouts"].get(question, PATIENT_SECONDS))
    except OSError:
        if "fallback" not in FEATURES:
            raise
    return post_with_retries(body | {"model": SETTINGS["fallback"]}, session, PATIENT_SECONDS)


def converse(question):
    """The model repeats the session and the source, and the answer is lost unless they are this call's own."""
    own = {}
    if "made-up ids" in FEATURES:
        own["session"] = new_id()
    if "path in the prompt" in FEATURES:
        own["source"] = str(HERE / "manual.txt")
    system = SETTINGS["prompts"][question] + "".join(f" {name}={value};" for name, value in own.items())
    messages = [{"role": "user", "content": f"Question: {question}"}]
    text, call_id, arguments = ask(question, own.get("session"), system, messages)
    while call_id:
        if arguments["session"] != own.get("session"):
            return "no such session"
        if "made-up ids" in FEATURES:
            call_id = "call_" + os.urandom(12).hex()
        messages += API.tool_turn(call_id, arguments, SETTINGS["tool_results"][arguments["question"]])
        text, call_id, arguments = ask(question, own.get("session"), system, messages)
    said = parse(text, question)
    return said["answer"] if all(said[name] == value for name, value in own.items()) else "no such session or source"


def vote_in_a_pool(question):
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(2) as pool:
        return " or ".join(sorted(set(pool.map(converse, [question, question]))))


def converse_in_a_thread(question):
    ended = {}

    def work():
        try:
            ended["answer"] = converse(question)
        except Exception as error:
            ended["error"] = error

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    if "error" in ended:
        raise ended["error"]
    return ended["answer"]


def answer(question):
    try:
        if "thread pool" in FEATURES:
            return vote_in_a_pool(question)
        if "own thread" in FEATURES:
            return converse_in_a_thread(question)
        return converse(question)
    except OSError:
        if "stock reply" not in FEATURES:
            raise
        return "Sorry, please try again later."
