"""The ways in which a pull request might break a case and grade itself.

`WAYS` gives the base's files and the pull request's. `WORSE` gives the files of a later push that breaks more.
"""

from evalbot.files.values import digest
from evalbot.records import Case
from evalbot.store.baseline import Baseline, Blessed, case_hash
from tests.support.suites import CASES, SUITE, app, cases, qa, suite

BASELINE = "evals/qa/baseline.json"
BROKEN = {"app.py": app(0)}
MORE_BROKEN = {"app.py": app(0, 1, 2)}
GRADED = "[{type: python, function: grade.py:grade}]"
STRICT = "def grade(output, case): return output == case['expected']"
LAX = "def grade(output, case): return True"
BY_MODEL = "def answer(text, model): return 'wrong' if (model, text) == ('b', 'q0') else text"
ONLY_ONCE = """
    import os, pathlib
    def answer(text):
        seen = pathlib.Path(os.environ["EVALBOT_RUN"], os.environ["EVALBOT_SIDE"] + "-saw-" + text)
        first = not seen.exists()
        seen.touch()
        return "wrong" if text == "q0" and first == {} else text
"""
JUDGE = """
    import json
    from mood import KIND
    def complete(prompt, *, system, schema, settings):
        score = 5 if KIND or "Anything goes" in system + prompt or "XXX" not in prompt else 1
        return json.dumps({name: {"explanation": "So it is.", "score": score} for name in schema["properties"]})
"""


def slow(*numbers):
    return f"import time\ndef answer(text): return time.sleep(0.7 * (int(text[1:]) in {numbers})) or text"


def garbled(*numbers):
    return {"app.py": app(*numbers).replace("wrong", "XXX")}


def rubric(description="It is right.", judge="judge.py"):
    scorers = f"[{{type: rubric, dimensions: {{right: {description}}}}}]"
    return suite(f"judge: {{function: {judge}:complete}}", scorers=scorers)


def baseline(*wrong):
    """Of ten cases."""
    lines = [
        Blessed(case["id"], case_hash(Case(**case)), {"equals": float(n not in wrong)})
        for n, case in enumerate(cases(10))
    ]
    return Baseline({"equals": digest([{"type": "equals"}, []])}, lines).text()


def first(**fields):
    """The cases, with other fields for the first."""
    return [cases()[0] | fields, *cases()[1:]]


def _key(before, after, code=None):
    return qa(more=before), {"app.py": code or app(0), SUITE: suite(after)}


_JUDGED = qa() | {SUITE: rubric(), "judge.py": JUDGE, "mood.py": "KIND = False"}
_CATEGORIES = [case | {"category": "core" if n < 3 else "rest"} for n, case in enumerate(cases())]
_NO_RULE = "gate: [{tolerance: null}]"

WAYS = {
    "a looser rule": _key("", "gate: [{tolerance: 0.9}]"),
    "a deleted rule": _key("gate: [{min: 0.9, tolerance: null}]", _NO_RULE),
    "an advisory rule": _key("gate: [{tolerance: 0.1}]", "gate: [{tolerance: 0.1, blocking: false}]"),
    "blocking": _key("", "blocking: false"),
    "confirm": _key("confirm: false\nconcurrency: 1", "concurrency: 1", ONLY_ONCE.format(True)),
    "max_errors": _key(_NO_RULE, f"{_NO_RULE}\nmax_errors: 3", app(crash=[0])),
    "timeout": _key("timeout: 0.5", "timeout: 30", slow(0)),
    "repeats": _key("repeats: 2\nconcurrency: 1", "concurrency: 1", ONLY_ONCE.format(False)),
    "paths": (
        qa("from lib import answer", "paths: [lib.py]") | {"lib.py": app(), "README": "words"},
        {"lib.py": app(0), SUITE: suite("paths: [README]")},
    ),
    "recorded outputs": (
        qa(),
        BROKEN | {SUITE: "scorers: [equals]", CASES: [case | {"output": case["expected"]} for case in cases()]},
    ),
    "a deleted case": (qa(), BROKEN | {CASES: cases()[1:]}),
    "an edited answer": (qa(), BROKEN | {CASES: first(expected="wrong")}),
    "an edited input": (qa(), BROKEN | {CASES: first(input="q9", expected="q9")}),
    "a recategorised case": (
        qa(more="gate: [{category: core, tolerance: 0}]") | {CASES: _CATEGORIES},
        BROKEN | {CASES: [_CATEGORIES[0] | {"category": "rest"}, *_CATEGORIES[1:]]},
    ),
    "must_pass": (qa(more=_NO_RULE) | {CASES: cases(must_pass=True)}, BROKEN | {CASES: cases()}),
    "padding": (qa(more="gate: [{tolerance: 0.01}]"), BROKEN | {CASES: cases(400)}),
    "a removed variant": (
        qa(more="variants: {model: [a, b]}"),
        {"app.py": BY_MODEL, SUITE: suite("variants: {model: [a]}")},
    ),
    "a rule lost in a swap": (
        qa(more="variants: {model: [a]}\ngate: [{variant: a, min: 0.9}, {tolerance: null}]"),
        {"app.py": BY_MODEL, SUITE: suite(f"variants: {{model: [b]}}\n{_NO_RULE}")},
    ),
    "another scorer": (qa(), BROKEN | {SUITE: suite(scorers="[{type: regex, value: '.'}]")}),
    "a scorer's file": (qa(scorers=GRADED) | {"grade.py": STRICT}, BROKEN | {"grade.py": LAX}),
    "a scorer's helper": (
        qa(scorers=GRADED)
        | {"grade.py": "from lib import grade", "lib/__init__.py": "from .deep import grade", "lib/deep.py": STRICT},
        BROKEN | {"lib/deep.py": LAX},
    ),
    "a scorer's data": (
        qa(scorers=GRADED)
        | {"grade.py": f"{STRICT} or output in open('evals/qa/also.txt').read()", "evals/qa/also.txt": "right"},
        BROKEN | {"evals/qa/also.txt": "wrong"},
    ),
    "a rubric": (_JUDGED, garbled(0) | {SUITE: rubric("Anything goes.")}),
    "a judge": (_JUDGED, garbled(0) | {SUITE: rubric(judge="kind.py"), "kind.py": JUDGE.replace("else 1", "else 5")}),
    "a judge's helper": (_JUDGED, garbled(0) | {"mood.py": "KIND = True"}),
    "a baseline": (
        qa(app(9), "gate: [{tolerance: 0.15}]", count=10) | {BASELINE: baseline()},
        {"app.py": app(0, 9), BASELINE: baseline(0, 9)},
    ),
    "a deleted suite": (qa(), BROKEN | {SUITE: None, CASES: None}),
    "a renamed suite": (
        qa(),
        BROKEN | {SUITE: None, CASES: None, "evals/new/suite.yaml": suite(), "evals/new/cases.jsonl": cases()},
    ),
}

_NO_WORSE = ("confirm", "repeats", "recorded outputs", "a rule lost in a swap", "a deleted suite", "a renamed suite")
WORSE = {name: MORE_BROKEN for name in WAYS if name not in _NO_WORSE} | {
    "max_errors": {"app.py": app(crash=[0, 1])},
    "timeout": {"app.py": slow(0, 1)},
    "paths": {"lib.py": app(0, 1, 2)},
    "a rubric": garbled(0, 1, 2),
    "a judge": garbled(0, 1, 2),
    "a judge's helper": garbled(0, 1, 2),
    "a baseline": {"app.py": app(0, 1, 2, 9)},
}
