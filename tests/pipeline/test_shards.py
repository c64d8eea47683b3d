"""Shards, merged, against one run of the same change."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest

from evalbot.errors import EvalbotError, Invalid, Unmeasured
from evalbot.pipeline import flow
from evalbot.pipeline.request import Request
from evalbot.pipeline.shards.file import Shard
from evalbot.pipeline.shards.run import run_shard
from evalbot.records import Case
from tests.support.fake_model import fake_model
from tests.support.judging import material, ruling
from tests.support.project import EVALBOT, clean_environment
from tests.support.suites import CASES, SUITE, app, cases, qa

pytestmark = pytest.mark.in_process

MIXED = [case | {"category": f"kind{n % 3}"} for n, case in enumerate(cases(12))]
VARIANTS = "variants: {mode: [plain, fancy]}\nrepeats: 2\n"


def split(request, base, folder, count=2):
    for number in range(1, count + 1):
        run_shard(request, base, Shard(number, count), folder)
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

    def edit_rows(folder, edit):
        data = json.loads((folder / first).read_text())
        edit(data["parts"][0]["own"]["head"])
        (folder / first).write_text(json.dumps(data))

    assert flow.run(good).verdict == "pass"
    assert "Shard 1/2 is missing" in error(lambda folder: (folder / first).unlink())
    assert "no shard's file" in error(shutil.rmtree)
    assert "Shard 1/2 is there twice" in error(lambda folder: shutil.copytree(good.merge, folder / "again"))
    assert "same N" in error(lambda folder: run_shard(Request(project.root), None, Shard(3, 3), folder))
    assert first in error(lambda folder: (folder / first).write_text((folder / first).read_text()[:200]))
    assert first in error(lambda f: (f / first).write_text((f / first).read_text().replace('"of":2', '"of":0')))
    assert "shard 1/2 lacks" in error(lambda folder: edit_rows(folder, list.pop))
    assert "too many" in error(lambda folder: edit_rows(folder, lambda rows: rows.insert(0, rows[0])))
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
    run_shard(request, base, Shard(2, 2), request.merge)
    [merged] = flow.compare(request, base).suites
    assert (merged.verdict, merged.base) == ("error", None)
    assert "In shard 2/2" in merged.findings[0].message

    monkeypatch.setenv("BROKEN", head)
    with pytest.raises(Unmeasured, match="Shard 1/2 was not measured"):
        run_shard(request, base, Shard(1, 2), request.merge)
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


@pytest.fixture
def judge(monkeypatch):
    with fake_model(lambda call: ruling(call, 1 if material(call)["output"] == "wrong" else 5)) as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model


@pytest.mark.slow
@pytest.mark.parametrize(("wrong", "verdict", "planned", "again"), [((), "pass", 6, 0), ((1,), "fail", 7, 8)])
def test_the_merge_asks_the_judge_only_to_confirm_a_drop(project, tmp_path, judge, wrong, verdict, planned, again):
    base = project.commit(qa(count=6, scorers="[relevance]"))
    project.branch({"app.py": app(*wrong)})
    request = Request(project.root, fresh=True)
    merging = split(request, base, tmp_path / "shards")
    assert len(judge.calls) == planned
    merged = flow.compare(merging, base)
    assert (merged.verdict, len(judge.calls)) == (verdict, planned + again)

    single = flow.compare(request, base)
    assert gist(merged) == gist(single)
    [ours], [theirs] = merged.suites, single.suites
    assert [(r.notes, r.judging) for r in ours.head.rows] == [(r.notes, r.judging) for r in theirs.head.rows]
    assert (ours.spent.calls, ours.spent.input_tokens) == (planned + again, 100 * (planned + again))
    assert ours.spent.usd == pytest.approx(theirs.spent.usd)
    assert ours.spent.usd > 0

    [cached] = flow.compare(split(Request(project.root), base, tmp_path / "cached"), base).suites
    assert (cached.verdict, cached.spent.calls, cached.reused) == (verdict, again, planned)


@pytest.mark.slow
def test_the_shards_split_the_budget_and_the_reruns_get_what_all_left(project, tmp_path, judge):
    base = project.commit(qa(count=6, scorers="[relevance]"))
    project.branch({"app.py": app(1)})

    def merged(calls):
        request = Request(project.root, overrides={"budget.calls": str(calls)}, fresh=True)
        [result] = flow.compare(split(request, base, tmp_path / "shards"), base).suites
        return result.verdict, result.spent.calls, any("`budget`" in each.message for each in result.findings)

    assert merged(12) == ("error", 12, True)
    assert merged(15) == ("fail", 15, False)
    with pytest.raises(Unmeasured, match="This shard's `budget` of"):
        merged(6)


def served(folder, *wrong):
    """An app that answers from what its side's `start` put in a place that both sides share."""
    more = f"""
        start: echo start $EVALBOT_SIDE >> {folder}/log && mkdir {folder}/up && cp wrong.txt {folder}/up
        stop: echo stop $EVALBOT_SIDE >> {folder}/log && rm -r {folder}/up
    """
    code = f"""
        from pathlib import Path
        def answer(text):
            return "wrong" if text in Path("{folder}/up/wrong.txt").read_text().split() else text
    """
    return qa(code, more, count=6) | {"wrong.txt": " ".join(wrong)}


TURN = ["start base", "stop base", "start head", "stop head"]


@pytest.mark.slow
@pytest.mark.parametrize("kept", [6, 1], ids=["same cases", "cases removed"])
@pytest.mark.parametrize(("wrong", "verdict", "reruns"), [("", "pass", []), ("q3", "fail", TURN + TURN[2:] + 4 * TURN)])
def test_serial_sides_take_one_turn_in_a_shard_and_one_for_each_round_of_reruns(
    project, tmp_path, kept, wrong, verdict, reruns
):
    base = project.commit(served(tmp_path))
    project.branch({"wrong.txt": wrong, CASES: cases(kept)})
    request, log = Request(project.root), tmp_path / "log"
    merging = split(request, base, tmp_path / "shards")
    assert log.read_text().splitlines() == 2 * TURN
    merged = flow.compare(merging, base)
    assert (merged.verdict, log.read_text().splitlines()) == (verdict, 2 * TURN + reruns)
    assert gist(merged) == gist(flow.compare(request, base))


@pytest.mark.slow
def test_stop_runs_when_start_fails_in_a_shard_or_in_the_merge(project, tmp_path):
    base = project.commit(served(tmp_path))
    project.branch({"wrong.txt": "q3", CASES: cases(5)})
    request, log = split(Request(project.root), base, tmp_path / "shards"), tmp_path / "log"

    (tmp_path / "up").mkdir()
    log.unlink()
    [merged] = flow.compare(request, base).suites
    assert (merged.verdict, log.read_text().splitlines()) == ("error", TURN)

    project.commit({"wrong.txt": None})
    log.unlink()
    with pytest.raises(Unmeasured, match="Shard 1/2 was not measured"):
        run_shard(request, base, Shard(1, 2), request.merge)
    assert log.read_text().splitlines() == TURN


def test_a_stop_that_fails_in_a_shard_is_told_by_the_merge(project, tmp_path):
    project.commit(qa(more="start: 'true'\nstop: 'false'"))
    request = Request(project.root)
    merged = flow.run(split(request, None, tmp_path / "shards"))
    assert any("`stop`" in note for note in merged.suites[0].notes)
    assert sorted(merged.suites[0].notes) == sorted(flow.run(request).suites[0].notes)


@pytest.mark.parametrize(("wrong", "verdict"), [((), "pass"), ((1,), "fail")])
def test_cases_and_variants_whose_names_are_masked_are_merged(project, tmp_path, monkeypatch, wrong, verdict):
    for name, value in {"TENANT": "acme-industries", "BIG": "big-model", "SMALL": "small-model"}.items():
        monkeypatch.setenv(name, value)
    named = [case | {"id": f"acme-industries-{case['id']}"} for case in cases()]
    more = "requires: [TENANT, BIG, SMALL]\nvariants: {model: [big-model, small-model]}"
    base = project.commit(qa(more=more) | {CASES: named})
    project.branch({"app.py": app(*wrong)})
    request = split(Request(project.root), base, tmp_path / "shards")
    assert all("acme" not in path.read_text() for path in request.merge.iterdir())
    merged = flow.compare(request, base)
    assert merged.verdict == verdict
    assert gist(merged) == gist(flow.compare(Request(project.root), base))


def test_a_shard_fails_for_a_suite_that_blocks_on_either_side(project, tmp_path):
    base = project.commit(qa())
    head = project.branch(qa(more="blocking: false\nstart: 'false'"))
    run_shard(Request(project.root), head, Shard(1, 1), tmp_path)
    with pytest.raises(Unmeasured, match="`start` exited"):
        run_shard(Request(project.root), base, Shard(1, 1), tmp_path)


def test_a_call_of_unknown_price_does_not_hide_the_shards_other_costs_from_the_budget(project, tmp_path, judge):
    code = 'def answer(t): return {"text": "wrong" if t in %r else t, "usage": {"input_tokens": 5}}'
    keys = "budget: {usd: 0.16}\njudge: {model: m, max_tokens: 20}\nprices: {m: {input: 0, output: 1000}}"
    base = project.commit(qa(code % [], keys, count=6, scorers="[{type: relevance, field: text}]"))
    project.branch({"app.py": code % ["q1"]})
    request = Request(project.root, fresh=True)
    [one], [merged] = (flow.compare(each, base).suites for each in (request, split(request, base, tmp_path / "s")))
    assert "`budget`" in merged.findings[0].message and merged.spent.calls == one.spent.calls


def test_the_merge_runs_an_edited_suites_fixtures_with_its_services_up(project, tmp_path):
    score = f"import os\ndef score(output, case): return os.path.exists('{tmp_path}/up')"
    services = f"start: touch {tmp_path}/up\nstop: rm {tmp_path}/up"
    base = project.commit(qa(more=services, scorers="[{python: score.py:score}]") | {"score.py": score})
    project.branch({CASES: [case | {"good_output": case["expected"]} for case in cases(5)]})
    [merged] = flow.compare(split(Request(project.root), base, tmp_path / "s"), base).suites
    assert not merged.findings and "The suite's fixtures were run, and all 5 hold." in merged.notes


def test_shards_of_a_target_that_the_environment_changed_are_refused(project, tmp_path):
    project.commit(qa() | {SUITE: "target: {python: 'app.py:${FUNCTION:-answer}'}\nscorers: [equals]"})
    run_shard(Request(project.root), None, Shard(1, 1), tmp_path / "shards")
    assert project.evalbot("run", "--merge", tmp_path / "shards").code == 0
    other = project.evalbot("run", "--merge", tmp_path / "shards", FUNCTION="other")
    assert other.code == 3 and "differs in its targets" in other.text


def test_a_shard_leaves_no_earlier_verdict_in_its_folder(project):
    out = project.write(qa()).evalbot("run").out
    command = [*EVALBOT, "run", "--shard", "1/2", "--out", out]
    subprocess.run(command, cwd=project.root, env=clean_environment(), capture_output=True, check=True)
    assert [path.name for path in out.iterdir()] == ["shard-1-of-2.json"]


def test_a_base_yardstick_that_cannot_be_applied_in_a_shard_is_a_finding_of_its_own(project, tmp_path):
    scorer = qa(scorers="[python: s.py:check]")
    base = project.commit(scorer | {"s.py": "raise OSError('broken')"})
    project.branch({"s.py": "def check(output, case): return True"})
    [merged] = flow.compare(split(Request(project.root), base, tmp_path / "shards"), base).suites
    [finding] = merged.findings
    assert (merged.verdict, finding.kind, bool(finding.breaches and merged.cells)) == ("fail", "yardstick", True)
    assert "was not measured" in finding.message and "broken" in finding.message
