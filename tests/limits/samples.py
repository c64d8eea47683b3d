"""Small valid files of every kind that evalbot reads. Each sample is the files of one folder."""

import io
import zipfile

from openpyxl import Workbook

from tests.importers import test_formats as tools

MARKS = {"a": True, "b": False}
CASES = [
    {"id": "a", "input": {"q": "One?"}, "expected": "1", "category": "sums", "tags": ["easy"], "must_pass": True},
    {"id": "b", "input": {"q": "Two?"}, "expected": "2", "scorers": [{"type": "regex", "value": "2"}]},
]
PLAIN = {"suite.yaml": b"target: {command: cat}\nscorers: [equals]\n"}
_OWN_CHECKS = {"suite.yaml": b"target: {command: cat}\n"}
TESTS = [
    {
        "description": "one",
        "vars": {"q": "One?"},
        "metadata": {"category": "sums"},
        "assert": [{"type": "contains-any", "value": ["1"]}, {"type": "not-regex", "value": "2", "metric": "m"}],
    }
]


def workbook(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(data := io.BytesIO())
    with zipfile.ZipFile(data) as archive:  # less the time of writing
        return {name: archive.read(name) for name in archive.namelist() if name != "docProps/core.xml"}


def _suite(**keys):
    return {"suite.yaml": keys, "cases.json": b'[{"input": {"q": "1"}, "expected": "1", "category": "sums"}]'}


SUITES = {
    "python": _suite(
        target={"python": "app.py:answer", "with": ["category"]},
        cases={"path": "cases.json", "fields": {"id": "input.q"}},
        variants={"size": [1, 2]},
        scorers=["equals", {"type": "regex", "value": "a+", "name": "shape"}, {"type": "number"}],
        gate=[{"metric": "equals", "min": 0.5, "category": "sums"}, {"metric": "shape", "tolerance": 0.1}],
        concurrency=2,
        repeats=2,
        timeout=5,
        requires=["KEY"],
        setup="true",
    ),
    "http": _suite(
        target={"http": "http://localhost:${PORT:-80}/ask", "body": {"q": "{{ q }}"}, "headers": {"a": "b"}},
        scorers=[{"type": "json_schema", "value": {"type": "object", "properties": {"a": {"pattern": "b"}}}}],
    ),
    "prompt": _suite(
        target={"prompt": "prompt.md", "model": "claude-haiku-4-5"},
        judge={"model": "claude-haiku-4-5"},
        scorers=[{"type": "rubric", "dimensions": {"tone": {"description": "Polite.", "weight": 1}}}],
        budget={"usd": 1},
    )
    | {"../../prompt.md": "{% if q %}Answer {{ q | upper }}{% endif %}"},
    "archon": {
        "suite.json": {
            "name": "qa",
            "dimensions": ["safety"],
            "weights": {"safety": 1},
            "thresholds": {"overall_min": 3, "dim_floor": 2, "case_min": 2, "regression_tolerance": 0.2},
        },
        "cases/a.yaml": {"id": "a", "task": "Add.", "candidate": "a + b", "reference": "a + b", "tags": ["x"]},
        "baseline.json": {"mean_by_dim": {"safety": 4}},
    },
    "batch": {
        "cases/a/case.meta.yaml": {"documents": [{"file": "a.md", "introduced_facts": [{"id": "f", "text": "Hi"}]}]},
        "cases/a/documents/a.md": b"Hi there.\n",
    },
}
CASE_FILES = {
    "yaml": {"cases.yaml": CASES},
    "aliases": {"cases.yaml": "- &a {id: a, input: 1.10, expected: 'x'}\n- <<: *a\n  id: b\n  input: |\n    Two\n"},
    "json": {"cases.json": {"cases": CASES}},
    "jsonl": {"cases.jsonl": CASES},
    "csv": {"cases.csv": 'id,input,expected,tags,must_pass\na,"One, ""1""",1,"[\'x\']",true\nb,[2],2,x;y,\n'},
    "tsv": {"cases.tsv": "Title\nID\tInput\tExpected\na\tOne\t1,234\nb\tTwo\t2,5\nc\tThree\t3\n"},
    "xlsx": {"cases.xlsx": workbook(["id", "input", "expected"], ["a", "One", 1.5])},
    "promptfoo": _OWN_CHECKS | {"cases.yaml": {"prompts": ["q"], "defaultTest": {"vars": {"r": 1}}, "tests": TESTS}},
    "promptfoo csv": _OWN_CHECKS | {"cases.csv": 'q,__expected,__expected2\na,is-json,"contains-any: a,b"\nb,2,\n'},
}
_LOG = tools.inspect(MARKS)
RESULTS = {
    "promptfoo": {"out.json": tools.promptfoo(MARKS)},
    "inspect": {"out.json": _LOG},
    "inspect archive": {"out.eval": {"header.json": _LOG | {"samples": []}, "samples/1.json": _LOG["samples"][0]}},
    "deepeval": {"out.json": tools.deepeval(MARKS)},
    "pydantic-evals": {"out.json": tools.pydantic(MARKS)},
    "junit": {"out.xml": '<?xml version="1.0" encoding="utf-8"?>' + tools.junit(MARKS).replace('">', '" time="1">')},
    "ragas": {"out.csv": tools.ragas(MARKS)},
    "table": {"out.csv": tools.table(MARKS)},
    "records": {"out.jsonl": [{"id": name, "category": "all", "output": "x", "right": 0.5} for name in MARKS]},
    "lm-eval": {
        "results_2025-01-01T00-00.json": {
            "results": {"quiz": {"acc,none": 1.0, "bleu,none": 30.0}},
            "versions": {},
            "model_name": "m",
            "n-samples": {"quiz": {"effective": 1}},
            "higher_is_better": {"quiz": {"acc": True}},
        },
        "samples_quiz_2025-01-01T00-00.jsonl": [{"doc_id": 0, "doc_hash": "ab", "doc": {}, "target": "1", "acc": 1}],
    },
}
