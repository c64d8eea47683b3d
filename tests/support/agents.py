"""A small app that calls a model itself, on the standard library alone, and a noisy model for it."""

import random
import re
import textwrap

from tests.support.suites import CASES, SUITE

CLIENT = """
    import json, os, urllib.error, urllib.request
    def post(path, variable="OPENAI_BASE_URL", **body):
        headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"}
        request = urllib.request.Request(os.environ[variable] + path, json.dumps(body).encode(), headers)
        return urllib.request.urlopen(request)
    def ask(text, system="", **more):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        reply = json.load(post("/chat/completions", model="gpt-4o", messages=messages, max_tokens=100, **more))
        return reply["choices"][0]["message"]["content"]
"""
APP = """
    from client import ask
    def answer(text):
        prompt = open("prompts/" + text.split()[0]).read()
        return ask(text + " | " + ask(text, "Plan."), prompt)
"""
CATEGORIES = ["billing", "orders", "returns", "shipping"]


def model(asked, flaky=0.2):
    """It is right, with words of its own, unless its prompt says to skip the case. Every fourth case is flaky."""
    system, user = (message["content"] for message in asked.body["messages"])
    name = re.match(r"\w+ (\d+)", user)
    unlucky = name and int(name[1]) % 4 == 3 and random.random() < flaky
    return f"{'wrong' if unlucky or (name and f'Skip {name[1]}.' in system) else 'right'} {random.random()}"


def agent(more="", code=APP, target="{python: app.py:answer}", each=4, proxy="true"):
    """The files of a project whose app makes two calls a case, and has a prompt for each category."""
    cases = [{"id": f"{c}-{n}", "input": f"{c} {n}", "category": c} for c in CATEGORIES for n in range(each)]
    suite = f"target: {target}\nscorers: [contains: right]\n{f'proxy: {proxy}' * bool(proxy)}\n{textwrap.dedent(more)}"
    prompts = {f"prompts/{name}": f"You help with {name}.\nBe kind.\n" for name in CATEGORIES}
    return {"client.py": CLIENT, "app.py": code, SUITE: suite, CASES: cases, **prompts}
