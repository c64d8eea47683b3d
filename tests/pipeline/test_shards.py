"""Shards, merged, against one run of the same change."""

import json
import shutil
from dataclasses import replace

import pytest

from evalbot.errors import EvalbotError, Invalid, Unmeasured
from evalbot.pipeline import flow
from evalbot.pipeline.request import Request
from evalbot.pipeline.shards import Shard
from evalbot.records import Case
from tests.support.suites import CASES, app, cases, qa

MIXED = [case | {"category": f"kind{n % 3}"} for n, case in enumerate(cases(12))]
VARIANTS = "variants: {mode: [plain, fancy]}\nrepeats: 2\n"


def split(request, base, folder, count=2):
    for number in range(1, count + 1):
        flow.run_shard(request, base, Shard(number, count), folder)
    return replace(request, merge=folder)


def gist(result):
    [each] = result.suites
    runs = [run.rows for run in (each.head, each.base) if run]
    rows = [[(r.case, r.variant, r.repeat, r.output, r.scores, r.lost) for r in run] for run in runs]
    return result.verdict, each.cells, each.findings, each.changes, each.metrics, each.notes, each.reruns, rows


@pytest.mark.parametrize(("wrong", "verdict"), [((), "pass"), ((2, 7), "fail")])
def test_eight_shards_give_the_cells_and_verdict_of_one_run(project, tmp_path, wrong, verdict):
    base = project.commit(qa(app(5), VARIANTS) | {CASES: MIXED})
    project.branch({"app.py": app(*wrong)})
    request = Request(project.root)
    merged = flow.compare(split(request, base, tmp_path / "shards", 8), base)

    assert merged.verdict == verdict
    assert gist(merged) == gist(flow.compare(request, base))
    assert len({(cell.variant, cell.category) for cell in merged.suites[0].cells}) == 8
    parts = [json.loads(path.read_text())["parts"][0] for path in (tmp_path / "shards").iterdir()]
    assert sum(len(part["own"]["head"]) for part in parts) == 48
    assert any(not part["own"]["head"] for part in parts)
    assert merged.suites[0].head.seconds == pytest.approx(sum(part["head_seconds"] for part in parts))


def test_the_bases_yardstick_holds_across_shards(project, tmp_path):
    base = project.commit(qa())
    project.branch({"app.py": app(3), CASES: cases(3)})
    request = Request(project.root)
    merged = flow.compare(split(request, base, tmp_path / "shards"), base)
    assert merged.verdict == "fail"
    assert gist(merged) == gist(flow.compare(request, base))


def test_a_shard_of_crashes_loses_the_metrics_that_only_other_shards_saw(project, tmp_path):
    crash = [n for n in range(6) if Shard(1, 2).holds(Case(f"c{n}"))]
    scorer = {"score.py": "def score(output, case):\n    return {'right': 1.0, 'brief': 1.0}\n"}
    project.commit(qa(app(crash=crash), count=6, scorers="[{python: score.py:score}]") | scorer)
    request = Request(project.root)
    merged = flow.run(split(request, None, tmp_path / "shards"))
    assert {row.lost for row in merged.suites[0].head.rows} == {(), ("right", "brief")}
    assert gist(merged)[:2] == gist(flow.run(request))[:2]


def test_the_merge_asks_nothing_again_adds_up_the_spend_and_finds_no_secret(project, tmp_path, monkeypatch):
    code = """
        import os
        def answer(text):
            usage = {"input_tokens": 5, "output_tokens": 2}
            return {"text": text, "key": os.environ["SHOP_LOGIN"], "usage": usage}
    """
    project.commit(qa(code, "requires: [SHOP_LOGIN]", scorers="[{type: equals, field: text}]"))
    monkeypatch.setenv("SHOP_LOGIN", "open-sesame-1234")
    request = split(Request(project.root), None, tmp_path / "shards")
    assert all("sesame" not in path.read_text() for path in request.merge.iterdir())
    [merged] = flow.run(request).suites
    assert (merged.verdict, merged.spent.calls, merged.spent.input_tokens) == ("pass", 4, 20)


def test_shards_that_do_not_make_up_this_run_are_an_error(project, tmp_path):
    project.commit(qa(more="tiers: {few: {cases: [c0]}}", count=6))
    good = split(Request(project.root), None, tmp_path / "good")
    first = "shard-1-of-2.json"

    def error(change=lambda _: None, **options):
        folder = tmp_path / "changed"
        shutil.rmtree(folder, ignore_errors=True)
        change(shutil.copytree(good.merge, folder))
        try:
            result = flow.run(replace(good, merge=folder, **options))
        except EvalbotError as refusal:
            return refusal.message
        assert result.verdict == "error"
        return result.suites[0].findings[0].message

    def drop_a_row(folder):
        data = json.loads((folder / first).read_text())
        data["parts"][0]["own"]["head"].pop()
        (folder / first).write_text(json.dumps(data))

    assert flow.run(good).verdict == "pass"
    assert "Shard 1/2 is missing" in error(lambda folder: (folder / first).unlink())
    assert "no shard's file" in error(shutil.rmtree)
    assert "Shard 1/2 is there twice" in error(lambda folder: shutil.copytree(good.merge, folder / "again"))
    assert "same N" in error(lambda folder: flow.run_shard(Request(project.root), None, Shard(3, 3), folder))
    assert first in error(lambda folder: (folder / first).write_text((folder / first).read_text()[:200]))
    assert first in error(lambda f: (f / first).write_text((f / first).read_text().replace('"of":2', '"of":0')))
    assert "shard 1/2 lacks" in error(drop_a_row)
    assert "its tier" in error(tier="few")
    assert "its overrides" in error(overrides={"repeats": "1"})
    project.write({"app.py": app(1)})
    assert "its uncommitted changes" in error()
    project.write({CASES: cases(7)})
    assert "its cases, scorers and variants" in error()
    project.commit()
    assert "its head commit" in error()


def test_a_shard_or_its_base_that_could_not_run_is_named(project, tmp_path, monkeypatch):
    base = project.commit(qa(more='start: test $(git rev-parse HEAD) != "$BROKEN"', count=6))
    head = project.branch({"README.md": "New."})
    request = split(Request(project.root), base, tmp_path / "shards")

    monkeypatch.setenv("BROKEN", base)
    flow.run_shard(request, base, Shard(2, 2), request.merge)
    [merged] = flow.compare(request, base).suites
    assert (merged.verdict, merged.base) == ("error", None)
    assert "In shard 2/2" in merged.findings[0].message

    monkeypatch.setenv("BROKEN", head)
    with pytest.raises(Unmeasured, match="Shard 1/2 was not measured"):
        flow.run_shard(request, base, Shard(1, 2), request.merge)
    [merged] = flow.compare(request, base).suites
    assert merged.verdict == "error"
    assert "Shard 1/2 was not measured" in merged.findings[0].message


def test_a_derived_case_goes_with_its_source():
    for number in range(1, 9):
        assert Shard(number, 8).holds(Case("other", source="c1")) == Shard(number, 8).holds(Case("c1"))


@pytest.mark.parametrize("text", ["", "3", "0/8", "9/8", "1/257", "a/b", "1/2/3"])
def test_a_shard_is_written_i_of_n(text):
    with pytest.raises(Invalid, match="Write I/N"):
        Shard.parse(text)


def test_on_the_command_line(project):
    project.commit(qa(app(1), "gate: [{min: 1}]"))
    shard = project.evalbot("run", "--shard", "1/1")
    assert (shard.code, [path.name for path in shard.out.iterdir()]) == (0, ["shard-1-of-1.json"])
    merged = project.evalbot("run", "--merge", shard.out)
    assert (merged.code, merged.cell("equals")["head"]) == (1, 0.75)


def test_another_tools_suite_runs_whole_in_the_merge(project, tmp_path):
    tool = "target: {command: cp scores.jsonl out.jsonl, results: out.jsonl}\ngate: [{min: 1}]\n"
    project.commit({"evals/tool/suite.yaml": tool, "scores.jsonl": [{"id": "a", "score": 1}, {"id": "b", "score": 0}]})
    request = split(Request(project.root), None, tmp_path / "shards")
    assert not (project.root / "out.jsonl").exists()
    [merged] = flow.run(request).suites
    assert (merged.verdict, merged.cells[0].head) == ("fail", 0.5)
