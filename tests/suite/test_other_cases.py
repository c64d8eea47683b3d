import asyncio
import json
import re

import pytest

from evalbot.errors import Invalid, Unjudged
from evalbot.scorers.base import Item, Vote
from evalbot.suite.load import load
from evalbot.suite.spec import Tier
from evalbot.suite.tiers import narrowed

pytestmark = pytest.mark.in_process

TARGET = "target: {command: cat}\n"


@pytest.fixture
def read(tmp_path):
    def read(content, suffix="yaml", more=""):
        (tmp_path / f"tests.{suffix}").write_text(content if isinstance(content, str) else json.dumps(content))
        (tmp_path / "suite.yaml").write_text(f"{TARGET}cases: tests.{suffix}\n{more}")
        return load(tmp_path, tmp_path, {})

    return read


@pytest.fixture
def real(read, shared):
    return lambda name, more="": read((shared / "cases" / name).read_text(), name.rpartition(".")[2], more)


def scored(suite, output):
    [scorer] = suite.spec.scorers
    [score] = asyncio.run(scorer.score_all([Item(output, suite.cases[0], output)], None))
    return getattr(score, "value", score)


def refusal(call, *args):
    with pytest.raises(Invalid) as caught:
        call(*args)
    return str(caught.value)


@pytest.mark.parametrize(
    ("kind", "value", "good", "bad"),
    [
        ("equals", "a.c", "a.c", "a.c\n"),
        ("equals", {"a": 1}, '{"a": 1}', '{"a": 2}'),
        ("contains", "{{ city }}", "in Oslo", "in oslo"),
        ("contains", '["a"]', 'x ["a"]', "a"),
        ("icontains", "OSLO", "in Oslo", "in Rome"),
        ("contains-any", ["a", 7], "7", "c"),
        ("contains-all", "a, b", "ba", "a"),
        ("icontains-any", ["A", "B"], "b", "c"),
        ("icontains-all", ["A", "B"], "ab", "b"),
        ("starts-with", "(a", "(ab", " (a"),
        ("regex", r"^(?<n>\d+)[$]$", "12$", "12$\n"),
    ],
)
def test_an_assertion_and_its_negation(read, kind, value, good, bad):
    for prefix, wanted in (("", [1, 0]), ("not-", [0, 1])):
        suite = read([{"vars": {"city": "Oslo"}, "assert": [{"type": prefix + kind, "value": value}]}])
        assert [scored(suite, good), scored(suite, bad)] == wanted


def test_cells(read):
    suite = read('q,__expected1,__expected2\na,is-json,"contains-any: 1, 2"\n', "csv")
    assert [scored(suite, output) for output in ("[2]", "[3]", "2,")] == [1, 0, 0]
    assert scored(read("q,__expected\na,note: yes\n", "csv"), "note: yes") == 1


@pytest.mark.parametrize(
    ("test", "named"),
    [
        ({"assert": [{"type": "similar", "value": "x"}]}, "`similar`"),
        ({"assert": [{"type": "not-llm-rubric", "value": "x"}]}, "`not-llm-rubric`"),
        ({"assert": [{"type": "equals", "value": "x", "transform": "output.a"}]}, "`transform`"),
        ({"assert": [{"type": "equals", "value": "x", "weight": 0}]}, "`weight: 0`"),
        ({"assert": [{"type": "equals", "value": "file://x.txt"}]}, "`file://`"),
        ({"assert": [{"type": "equals", "value": "{{ q | upper }}"}]}, "template"),
        ({"assert": [{"type": "equals", "value": "{{ z }}"}]}, "no var"),
        ({"assert": 3}, "not a list"),
        ({"assert": [], "threshold": 0.5}, "`threshold`"),
        ({"options": {"transform": "output.a"}}, "`transform`"),
        ({"vars": {"q": ["a", "b"]}}, "lists values"),
    ],
)
def test_what_cannot_be_honoured_is_refused(read, test, named):
    message = refusal(read, [{"vars": {"q": "a"}} | test])
    assert named in message
    assert "tests.yaml:1" in message
    assert "`results` target" in message


def test_ids_do_not_depend_on_order_and_defaults_apply(read):
    tests = [{"vars": {"q": q}, "assert": [{"type": "contains", "value": v}]} for q, v in ("ab", "ac", "db")]
    config = {"defaultTest": {"vars": {"n": 1}, "assert": [{"type": "is-json"}]}}
    one, other = (read(config | {"tests": each}).cases for each in (tests, tests[::-1]))
    assert one == other[::-1]
    assert [(case.input["n"], len(case.extra["scorers"])) for case in one] == [(1, 2)] * 3


def test_faults_in_a_cases_own_scorers(read):
    assert "tests.yaml:3: unknown scorer" in refusal(read, "- input: a\n  scorers:\n    - equal\n")
    assert "`expected`" in refusal(read, "- {input: a, scorers: [equals]}")
    assert "tests.yaml:2: nothing checks" in refusal(read, "- {input: a, scorers: [contains: a]}\n- {input: b}")
    assert "cannot use `spans`" in refusal(read, "- {input: a, scorers: [spans]}")


def test_judged_checks_are_asked_in_one_batch_and_left_out_without_a_judge(read):
    suite = read(
        [
            {"input": "a", "scorers": [{"rubric": "five"}, {"rubric": "four"}, {"contains": "x"}]},
            {"input": "b", "scorers": [{"rubric": "five"}, {"rubric": "two"}]},
            {"input": "c", "scorers": [{"rubric": "down"}]},
        ]
    )
    batches = []

    class Judge:
        panel = False

        async def judge(self, inquiries):
            batches.append(len(inquiries))
            grades = [
                {"five": 5, "four": 4, "two": 2}.get(re.search(r"criterion: (\w+)", i.prompt.system)[1])
                for i in inquiries
            ]
            return [
                [Vote("m", {"criterion": {"score": g, "explanation": "Why."}})] if g else Unjudged("down")
                for g in grades
            ]

    good, bad, lost = asyncio.run(suite.spec.scorers[1].score_all([Item("x", case) for case in suite.cases], Judge()))
    assert (batches, good, bad.value, bad.note, type(lost)) == ([5], 1, 0, "`rubric` fails: Why.", Unjudged)
    free = narrowed(suite, [Tier(judge=False)])
    assert ([s.label for s in free.spec.scorers], [case.input for case in free.cases]) == (["checks"], ["a"])


def test_a_harmful_edit_is_red_and_a_weakened_assertion_does_not_hide_it(project):
    rows = "city,__expected\n" + "".join(f"c{n},icontains:in {{{{city}}}}\n" for n in range(8))
    project.commit(
        {
            "evals/qa/suite.yaml": "target: {python: app.py:answer}",
            "evals/qa/cases.csv": rows,
            "app.py": "def answer(test): return 'In ' + test['city']",
        }
    )
    project.branch(
        {"app.py": "def answer(test): return 'In Rome'", "evals/qa/cases.csv": rows.replace(" {{city}}", "")}
    )
    outcome = project.evalbot("compare", "--base", "main")
    assert outcome.code == 1, outcome.text
    assert [finding["kind"] for finding in outcome.findings] == ["yardstick"]
    assert "fell from 1.000 to 0.000" in outcome.comment


def test_real_tables(real):
    simple = real("promptfoo/simple-csv.csv")
    assert [case.extra["scorers"][0]["value"] for case in simple.cases] == [["bonjour"], ["faim"], ["Ahoy"], ["grub"]]
    assert simple.cases[0].input["style_config"] == {"tone": "formal", "length": "brief"}
    assert [scored(simple, "Bonjour !"), scored(simple, "Salut")] == [1, 0]
    graded = real("promptfoo/self-grading.csv")
    assert [[s["type"] for s in case.extra["scorers"]] for case in graded.cases] == [["rubric"]] * 10
    assert list(graded.cases[0].input) == ["name", "question"]
    cases = real("promptfoo/csv-metadata.csv").cases
    assert [case.category for case in cases] == ["technology", "science", "environment"]
    assert cases[1].tags == ("physics", "advanced,theory", "quantum")
    assert [case.extra["scorers"][1]["pass_at"] for case in cases] == [4.2, 4, 4]
    contains, rubric = cases[1].extra["scorers"]
    assert (contains["value"], "quantum physics" in rubric["criterion"]) == (["quantum"], True)


def test_real_list(real, read, shared):
    assert "tests.yaml:8: evalbot cannot honour `javascript`." in refusal(real, "promptfoo/tests1.yaml")
    text = (shared / "cases/promptfoo/tests1.yaml").read_text().replace("javascript", "contains")
    assert "nothing checks this case, nor 4 other cases" in refusal(read, text)
    assert len(read(text, more="scorers: [relevance]").cases) == 6


def test_real_config(real, read, shared):
    name = "promptfoo_rag/02_rag_retriever.yaml"
    latency, javascript, _ = refusal(real, name).splitlines()
    assert "tests.yaml:31: evalbot cannot honour `latency`. Limit" in latency
    assert "tests.yaml:93: evalbot cannot honour `javascript`, here and in 1 other place." in javascript
    text = re.sub(
        r"type: (latency|javascript)\n( +value: .*\n(?: {10}.*\n|\n)*)?",
        "type: is-json\n",
        (shared / "cases" / name).read_text(),
    )
    cases = read(text).cases
    kinds = [scorer["name"].split()[0] for case in cases for scorer in case.extra["scorers"]]
    assert len(cases) == 10
    assert [kinds.count(kind) for kind in ("icontains", "llm-rubric", "not-icontains", "is-json")] == [12, 10, 1, 12]


def test_real_openai_samples(real):
    suite = real("openai_evals/samples.jsonl", "scorers: [contains]")
    assert len({case.id for case in suite.cases}) == 36
    assert [message["role"] for message in suite.cases[0].input] == ["system", "user"]
    assert [scored(suite, "So [80]."), scored(suite, "So 80.")] == [1, 0]
