"""Small projects and suites that many tests start from."""

import textwrap
import time
from pathlib import Path

SUITE = "evals/qa/suite.yaml"
CASES = "evals/qa/cases.jsonl"


def cases(count=4, **fields):
    """Cases that an app passes by returning its input."""
    return [{"id": f"c{n}", "input": f"q{n}", "expected": f"q{n}", **fields} for n in range(count)]


def app(*wrong, crash=()):
    """An app that returns its input, except for the cases with these numbers."""
    return f"""
        def answer(text, **settings):
            if int(text[1:]) in {list(crash)}:
                raise RuntimeError("no luck with " + text)
            return "wrong" if int(text[1:]) in {list(wrong)} else text
    """


def suite(more="", target="{python: app.py:answer}", scorers="[equals]"):
    return f"target: {target}\nscorers: {scorers}\n{textwrap.dedent(more)}\n"


def qa(code=None, more="", count=4, **parts):
    """The files of a project with one suite."""
    return {"app.py": code or app(), SUITE: suite(more, **parts), CASES: cases(count)}


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
