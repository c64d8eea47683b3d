import runpy
from collections import Counter

import pytest
import yaml

from tests.support.project import EXAMPLES

EXAMPLE = EXAMPLES / "retrieval"


@pytest.fixture
def example(project):
    return project.start_from_example("retrieval")


def test_every_anchor_quotes_one_section():
    sections = runpy.run_path(str(EXAMPLE / "app" / "search.py"))["sections"]()
    cases = yaml.safe_load((EXAMPLE / "evals" / "retrieval" / "cases.yaml").read_text())
    assert list(Counter(case["category"] for case in cases).values()) == [12] * 4
    for case in cases:
        for anchor in case["anchors"]:
            assert sum(anchor in section["text"] for section in sections) == 1, anchor


def test_an_unchanged_app_passes(example):
    outcome = example.evalbot("compare", "--base", "main")
    assert outcome.code == 0, outcome.text
    assert {cell["status"] for cell in outcome.suite["cells"]} == {"same"}
    overall = {outcome.cell("ndcg@5", mode)["head"] for mode in ("keyword", "vector", "hybrid")}
    assert len(overall) == 3
    assert max(overall) < 1


def test_the_harmful_change_fails_where_it_does_harm(example):
    example.git("apply", "harmful-change.patch")
    example.commit()
    outcome = example.evalbot("compare", "--base", "main")
    assert outcome.code == 1, outcome.text
    regressed = [cell for cell in outcome.suite["cells"] if cell["status"] == "regressed"]
    assert {cell["variant"] for cell in regressed} == {"keyword", "hybrid"}
    assert {cell["category"] for cell in regressed} == {None, "lexical"}
    assert "lexical-01" in outcome.comment
    assert "\nNo case reaches the change at `app/search.py:100`.\n" in outcome.comment
