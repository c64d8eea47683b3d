import json

import pytest

from evalbot.errors import Invalid
from evalbot.files.source import Source
from evalbot.scorers.span_labels import read_labelled
from tests.support.fake_model import fake_model
from tests.support.judging import material
from tests.support.spans import batch, judge

pytestmark = pytest.mark.in_process


def item(text, entailed=True, tightness=5, **more):
    about = {"id": f"id-{text}", "fact": "A fact.", "document": "one two three four", "located_text": text}
    return about | {"entailed": entailed, "tightness_score": tightness} | more


def test_the_benchmark_gives_its_figures_and_a_failure_leaves_none(project):
    items = [item("one"), item("two", True, 3), item("three", False, 1), item("four", True, 4)]
    project.commit(batch("Text.", {"F1": "A fact."}) | {"spans.jsonl": items})
    command = ("calibrate", "batch", "--labels", "spans.jsonl", "--out", "bench", "--min", "entailed.exact=0.8")
    with fake_model(judge({"one": (True, 4), "two": (True, 2), "three": (True, 1), "four": (True, 4)})) as model:
        outcome = project.evalbot(*command, **model.env)
    assert outcome.code == 1, outcome.text
    assert all(set(material(c)) == {"fact", "before", "span", "after"} and "id-" not in c.prompt for c in model.calls)
    result = json.loads((project.root / "bench/calibration.json").read_text())
    entailed, tightness = result["dimensions"].values()
    assert entailed["statistics"]["exact"] == 0.75
    assert (tightness["statistics"]["exact"], tightness["statistics"]["mae"]) == (0.5, 0.5)
    assert result["overall"]["statistics"]["pass_agreement"] == 0.75
    assert entailed["confusion"] == {"grades": [0, 1], "counts": [[0, 1], [0, 3]]}
    lines = list(map(json.loads, (project.root / "bench/calibration.jsonl").read_text().splitlines()))
    assert [line["judge"]["tightness_score"] for line in lines] == [4, 2, 1, 4]
    assert lines[2]["label"] == {"entailed": False, "tightness_score": 1}

    with fake_model(lambda call: "Looks fine.") as model:
        assert project.evalbot(*command, "--set", "judge.model=other", **model.env).code == 3
    assert not (project.root / "bench/calibration.jsonl").exists()


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (item("five"), "does not have this text"),
        (item("two", start=5), "does not have this text at 5"),
        (item("o"), "Give its `start`"),
        (item("one"), "used twice"),
        (item("two", "yes"), "true or false"),
        (item("two", True, 6), "`tightness_score`"),
    ],
)
def test_a_bad_item_is_named_by_its_line(project, bad, message):
    project.write({"spans.jsonl": [item("one"), bad]})
    with pytest.raises(Invalid, match=f"spans.jsonl:2: .*{message}"):
        read_labelled(Source.under(project.root, project.root / "spans.jsonl"))
