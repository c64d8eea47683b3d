"""A project small enough to read: an app that shouts, and a suite that checks it."""

SUITE = """
target: {python: "app.py:answer"}
scorers: [equals]
"""
WORDS = ["apple", "banana", "cherry", "damson"]


def app(wrong=()):
    return {"app.py": f"def answer(word):\n    return 'no idea' if word in {list(wrong)!r} else word.upper()\n"}


def suite(words=WORDS, name="shout", text=SUITE):
    cases = [{"id": f"say-{word}", "input": word, "expected": word.upper()} for word in words]
    return {f"evals/{name}/suite.yaml": text, f"evals/{name}/cases.jsonl": cases}
