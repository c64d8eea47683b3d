"""Labels that differ only in case or Unicode form are one label."""

import random

import pytest

from evalbot.files.spellings import in_one_spelling, spellings
from evalbot.records import Case
from evalbot.suite.load import load
from tests.support.suites import CASES, SUITE, app, cases, suite

pytestmark = pytest.mark.in_process

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"


def labelled(*categories, **fields):
    return [case | {"category": name} for case, name in zip(cases(len(categories), **fields), categories, strict=True)]


def test_the_spelling_that_is_kept_does_not_depend_on_order():
    labels = ["FAQ", "FAQ", "faq", "ＦＡＱ", "Billing", "billing", "billing ", COMPOSED, DECOMPOSED, "Alone"]
    meant = {"faq": "FAQ", "ＦＡＱ": "FAQ", "Billing": "billing", "billing ": "billing", DECOMPOSED: COMPOSED}
    for seed in range(20):
        random.Random(seed).shuffle(labels)
        assert spellings(labels) == meant
    assert spellings(["faq", "faq", "Faq"], known=["Faq"]) == {"faq": "Faq"}


@pytest.mark.parametrize("other", ["Café", DECOMPOSED, " CAFÉ\u00a0"])
@pytest.mark.parametrize("rule", [COMPOSED, "CAFÉ"])
def test_a_rule_covers_every_spelling_of_its_category(project, other, rule):
    more = f"gate: [{{category: {rule}, min: 1}}]"
    done = project.write({"app.py": app(1), SUITE: suite(more), CASES: labelled(COMPOSED, other)}).evalbot("run")
    assert done.code == 1
    assert [(cell["category"], cell["head"]) for cell in done.suite["cells"]] == [(None, 0.5), (COMPOSED, 0.5)]
    assert f"`{other.strip()}` as `{COMPOSED}`" in done.suite["notes"][0]


def test_tiers_filters_and_scorers_select_every_spelling(project):
    rows = labelled("Billing", "billing", "login")
    rows[0]["tags"], rows[2]["tags"] = ["Quick"], ["quick"]
    text = suite(
        "tiers: {t: {categories: BILLING, tags: QUICK}}", scorers="[equals, {type: contains, categories: BILLING}]"
    )
    project.write({"app.py": app(), SUITE: text, CASES: rows})

    def contained(*flags):
        return {
            row["case"]: "contains" in row["scores"] for row in project.evalbot("run", *flags).suite["head"]["rows"]
        }

    assert contained("--tier", "t") == {"c0": True}
    assert contained("--category", "BILLING") == {"c0": True, "c1": True}
    assert contained("--tag", "QUICK") == {"c0": True, "c2": False}


def test_a_pull_request_that_respells_a_category_is_still_held_to_its_rule(project):
    text = suite("gate: [{category: billing, min: 1}, {tolerance: null}]")
    project.commit({"app.py": app(), SUITE: text, CASES: labelled("billing", "billing", "login")})
    project.branch({CASES: labelled("Billing", "Billing", "login")})
    same = project.evalbot("compare", "--base", "main")
    assert (same.code, {cell["delta"] for cell in same.suite["cells"]}) == (0, {0})
    project.commit({"app.py": app(1)})
    assert project.evalbot("compare", "--base", "main").code == 1


def test_diff_pairs_and_gates_across_spellings(project):
    header = "id,variant,category,right\n"
    base = f"{header}{DECOMPOSED},Fast,billing,1\nb,Fast,billing,1\nb,slow,billing,1\n"
    head = f"{header}{COMPOSED},fast,Billing,0\nb,fast,BILLING,1\nb,slow,BILLING,1\n"
    text = "target: {results: head.csv, command: 'true'}\ngate: [{category: billing, min: 1}, {tolerance: null}]"
    done = project.write({"base.csv": base, "head.csv": head, SUITE: text}).evalbot(
        "diff", "base.csv", "head.csv", "--suite", "qa"
    )
    assert [finding["kind"] for finding in done.findings] == ["bound"]
    deltas = {cell["variant"]: cell["delta"] for cell in done.suite["cells"] if cell["category"] == "billing"}
    assert deltas == {"fast": -0.5, "slow": 0}


def test_calibration_reads_a_dimension_in_any_spelling(project):
    rows = [
        {"id": n, "expected": "x", "output": "x", "labels": {name: 1}} for n, name in enumerate(["Equals", "equals"])
    ]
    assert project.write({SUITE: "scorers: [equals]", CASES: rows}).evalbot("calibrate").code == 0
    project.write({"pairs.csv": "what,human,judge\nTone,1,1\ntone,2,2\ntone,3,2\n"})
    done = project.evalbot("calibrate", "pairs.csv", "--columns", "human,judge", "--dimension", "what")
    assert "`Tone` as `tone`" in done.text


def test_a_tool_that_respells_a_category_is_still_held_to_its_rule(project):
    target = "target: {results: r.csv, command: cp scores.csv r.csv}"
    text = f"{target}\ngate: [{{category: billing, min: 1}}, {{tolerance: null}}]"
    project.commit({SUITE: text, "scores.csv": "id,category,right\na,billing,1\nb,login,1\n"})
    project.branch({"scores.csv": "id,category,right\na,Billing,1\nb,login,1\n"})
    assert project.evalbot("compare", "--base", "main").code == 0
    project.commit({"scores.csv": "id,category,right\na,Billing,0\nb,login,1\n"})
    assert [finding["kind"] for finding in project.evalbot("compare", "--base", "main").findings] == ["bound"]


def test_blanks_around_a_label_are_no_part_of_it(project):
    cases, notes = in_one_spelling(
        [Case("a", category=" billing\u200b", tags=(" quick ", " ")), Case("b", category=" ")]
    )
    assert ([(case.category, case.tags) for case in cases], notes) == ([("billing", ("quick",)), (None, ())], [])
    project.write({SUITE: "target: {results: r.csv, command: 'true'}\ngate: [{category: ' billing ', min: 1}]"})
    assert load(project.root, project.root / "evals/qa", {}).spec.gate[0].category == ["billing"]
