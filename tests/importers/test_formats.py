import json
import random
import zipfile

import pytest

from evalbot.errors import Invalid
from evalbot.files import limits
from evalbot.files.source import Source
from evalbot.importers.read import read_results
from evalbot.pipeline.diff import diff


def promptfoo(marks, prompts=("Say {{q}}",), reason="No match"):
    results = [
        {
            "testIdx": index,
            "promptIdx": column,
            "prompt": {"label": prompt},
            "provider": {"id": "echo"},
            "testCase": {"description": "same", "vars": {"q": q}, "assert": [{"type": "javascript"}]},
            "response": {"output": q},
            "success": ok,
            "score": ok,
            "gradingResult": {"componentResults": [{"pass": ok, "reason": reason}]},
        }
        for index, (q, ok) in enumerate(marks.items())
        for column, prompt in enumerate(prompts)
    ]
    return {"results": {"results": results, "prompts": [{"raw": p, "label": p} for p in prompts]}}


def inspect(marks, task="quiz", **rest):
    samples = [
        {"id": index, "input": q, "scores": {"match": {"value": "C" if ok else "I"}}}
        for index, (q, ok) in enumerate(marks.items(), 1)
    ]
    return {"status": "success", "eval": {"task": task, "model": "m", **rest}, "samples": samples}


def deepeval(marks):
    tests = [
        {
            "name": f"test_case_{index}",
            "input": q,
            "actualOutput": q,
            "success": ok,
            "metricsData": [{"name": "Rudeness", "threshold": 0.5, "score": 1 - ok, "success": ok}],
        }
        for index, (q, ok) in enumerate(marks.items())
    ]
    return {"testCases": tests}


def pydantic(marks):
    cases = [
        {"name": f"Case {index}", "inputs": q, "assertions": {"Right": {"value": ok}}}
        for index, (q, ok) in enumerate(marks.items())
    ]
    return {"cases": cases, "failures": []}


def junit(marks):
    tests = "".join(f'<testcase name="{q}">{"" if ok else "<failure/>"}</testcase>' for q, ok in marks.items())
    return f'<testsuite name="s">{tests}</testsuite>'


def ragas(marks):
    return ",user_input,faithfulness\n" + "".join(f"{i},{q},{ok:d}\n" for i, (q, ok) in enumerate(marks.items()))


def table(marks):
    return "ID;Category;Right\n" + "".join(f"{q};all;{'0,9' if ok else '0,1'}\n" for q, ok in marks.items())


WRITERS = [promptfoo, inspect, deepeval, pydantic, junit, ragas, table]
GOOD = {"a": True, "b": True, "c": False, "d": True}


@pytest.fixture
def save(tmp_path):
    def save(content, name="out"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    return save


def read(path):
    return read_results(Source(path, path.name))


@pytest.mark.parametrize("write", WRITERS)
def test_diff_pairs_by_identity_and_gates(save, write):
    def against(marks):
        return diff(save(write(GOOD), "base"), save(write(marks), "head")).suites[0]

    shuffled = against(dict(reversed(GOOD.items())))
    assert (shuffled.verdict, shuffled.changes) == ("pass", [])
    assert {f.kind for f in against(GOOD | {"a": False, "b": False}).findings} == {"regression"}
    lacking = against({q: ok for q, ok in GOOD.items() if q != "c"})
    assert [(f.kind, len(f.cases)) for f in lacking.findings] == [("yardstick", 1)]
    assert against({}).verdict == "error"


@pytest.mark.parametrize("write", WRITERS)
def test_damage_gives_a_message_and_never_a_crash(save, write):
    text, chance, refused = save(write(GOOD)).read_text(), random.Random(1), 0
    for _ in range(60):
        at = chance.randrange(len(text))
        try:
            read(save(text[:at] + chance.choice(["", "x", "0", '"']) + text[at + chance.randrange(4) :]))
        except Invalid as error:
            refused += 1
            assert error.message.startswith("out")
    assert refused


@pytest.mark.parametrize("text", ['{"a": 1}', "<html/>", "a,b\n1,2\n", '{"testCases": [', '{"testCases": [3]}'])
def test_unknown_and_damaged_files_name_the_formats(save, text):
    with pytest.raises(Invalid, match="promptfoo, Inspect AI"):
        read(save(text))


def test_editing_a_prompt_keeps_ids_and_labels(save):
    before, after = (read(save(promptfoo(GOOD, (f"{word} it", f"p.txt: {word}")))) for word in ("Say", "Shout"))
    assert [(r.case, r.variant) for r in before.rows] == [(r.case, r.variant) for r in after.rows]
    assert {row.variant for row in after.rows} == {"prompt 1", "p.txt"}


def test_a_crashed_grader_is_a_fault(save):
    judged, checked, sampled = deepeval({"a": True}), pydantic({"a": True}), inspect({"a": True})
    judged["testCases"][0]["metricsData"][0] = {"name": "Rudeness", "success": False, "error": "no key"}
    checked["cases"][0] |= {"assertions": {}, "evaluator_failures": [{"name": "Judge", "error_message": "no key"}]}
    events = [{"event": "span_begin", "type": "scorer"}, {"event": "error"}]
    sampled["samples"][0] |= {"scores": {}, "error": {"message": "no key"}, "events": events}
    thrown = promptfoo({"a": False}, reason="Custom function threw error: no key")
    for content in (judged, checked, sampled, thrown):
        (row,) = read(save(content)).rows
        assert (row.fault, row.scores, row.lost) == (True, {}, ()) and "no key" in row.error


def test_junit_errors_skips_and_entities(save):
    got = read(
        save('<testsuite><testcase name="a"><error/></testcase><testcase name="b"><skipped/></testcase></testsuite>')
    )
    assert (got.rows[0].lost, got.skipped) == (("pass",), ["b"])
    with pytest.raises(Invalid, match="entities"):
        read(save('<!DOCTYPE t [<!ENTITY a "b">]><testsuite name="&a;"/>'))


def test_a_folder_keeps_the_last_run_of_each_task(save):
    save(inspect({"a": True}, created="2"), "logs/a.json")
    save(inspect({"a": False}, created="1"), "logs/b.json")
    got = read(save(inspect({"a": False}, "exam"), "logs/c.json").parent)
    assert {row.case.partition("/")[0]: row.scores["match"] for row in got.rows} == {"quiz": 1, "exam": 0}
    assert "1 file" in got.notes[0]


def test_an_archive_has_epochs_and_a_limit(tmp_path, monkeypatch):
    log, path = inspect({"a": True}), tmp_path / "log.eval"
    (sample,) = log.pop("samples")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", json.dumps(log))
        for epoch in (2, 1):
            archive.writestr(
                f"samples/1_epoch_{epoch}.json", json.dumps(sample | {"epoch": epoch, "total_time": epoch})
            )
    assert [(row.repeat, row.seconds) for row in read(path).rows] == [(0, 1), (1, 2)]
    monkeypatch.setattr(limits, "UNPACKED_LOG_BYTES", 100)
    with pytest.raises(Invalid, match="over the limit"):
        read(path)


def test_lm_eval_uses_samples_only_where_they_give_the_figure(save):
    figures = {"acc,none": 0.5, "acc_stderr,none": 0.5, "bleu,none": 31.0}
    samples = [{"doc_id": n, "doc": {"q": n}, "acc": n, "bleu": ["a", "b"]} for n in (0, 1)]
    save("\n".join(map(json.dumps, samples)), "samples_t_2026-01-01T00-00-00.1.jsonl")
    got = read(save({"results": {"t": figures}, "configs": {}}, "results_2026-01-01T00-00-00.1.json"))
    assert [row.scores for row in got.rows] == [{"acc": 0}, {"acc": 1}, {"bleu": 31}]
    assert [metric.high for metric in got.metrics] == [1, 100]


def test_a_plain_table(save):
    got = read(save("id,variant,right,toxicity,error,skipped\na,x,yes,10%,,\na,y,,,timed out,\nb,x,,,,yes\n"))
    assert [(row.variant, row.scores, row.lost) for row in got.rows] == [
        ("x", {"right": 1, "toxicity": 0.1}, ()),
        ("y", {}, ("right", "toxicity")),
    ]
    assert (got.skipped, got.metrics[1].direction) == (["b"], "lower")
    for cell in ("good", '"1,000"'):
        with pytest.raises(Invalid, match=r"out:3: `right`"):
            read(save(f"id,right\na,1\nb,{cell}\n"))


def test_a_stray_score_does_not_lift_the_rule(save):
    assert diff(save("id,x,y\na,1,1\nb,1,1\n", "base"), save("id,x,y\na,1,1\nb,1,-3\n", "head")).verdict == "fail"


def test_diff_takes_an_unfinished_run_or_our_own_result_on_either_side(save, tmp_path):
    whole, cut = save(inspect(GOOD), "whole"), save(inspect(GOOD) | {"status": "cancelled"}, "cut")
    assert diff(whole, cut).verdict == diff(cut, whole).verdict == "error"
    (ours := tmp_path / "result.json").write_bytes(diff(whole, whole).dumped)
    assert diff(ours, whole).verdict == diff(whole, ours).verdict == "pass"


def grid(header, *rows, cases="ab"):
    return f"id,{header}\n" + "".join(f"{case},{row.replace('#', case)}\n" for case in cases for row in rows)


@pytest.mark.parametrize(
    ("text", "variants", "metrics"),
    [
        (grid("mode,x", "vector,1", "graph,0"), ["vector", "graph"], ["x"]),
        (grid("mode,x", "vector,1", "vector,0", "graph,0", "graph,1"), ["vector", "graph"], ["x"]),
        (grid("mode,x", "vector,1", "graph,0") + "c,Vector,1\n", ["vector", "graph"], ["x"]),
        (grid("mode,why,x", "vector,# is good,1", "graph,# is bad,0"), ["vector", "graph"], ["x"]),
        (grid("model,vendor,x", "m,a,1", "n,b,0"), ["m", "n"], ["x"]),
        (grid("rerank,x", "no,1", "large,0"), ["rerank=no", "rerank=large"], ["x"]),
        (grid("top_k,x", "3,1", "5,0"), ["top_k=3", "top_k=5"], ["x"]),
        (grid("rerank,x", "true,1", "false,1", cases="abcdef"), ["rerank=true", "rerank=false"], ["x"]),
        (
            grid("variant,mode,x", "m,a,1", "m,b,1", "n,a,1"),
            ["variant=m, mode=a", "variant=m, mode=b", "variant=n, mode=a"],
            ["x"],
        ),
        (grid("x,y", "1,1", "0,1"), [None], ["x", "y"]),
        (grid("run,x", "1,1", "2,0"), [None], ["x"]),
        (grid("created_at,x", "Monday,1", "Tuesday,0"), [None], ["x"]),
        (grid("why,x", "# is good,1", "# is bad,0"), [None], ["x"]),
        (grid("repeat,word,x", "0,good,1", "1,bad,0"), [None], ["x"]),
        ("id,word,x\na,good,1\na,good,1\nb,good,1\nb,bad,0\n", [None], ["x"]),
    ],
)
def test_a_setting_tells_variants_apart_and_nothing_else_does(save, text, variants, metrics):
    got = read(save(text))
    assert list(dict.fromkeys(row.variant for row in got.rows)) == variants
    assert [metric.name for metric in got.metrics] == metrics
    for column in set(text.partition("\n")[0].split(",")) - {"id", "variant", "repeat", *metrics}:
        assert f"`{column}`" in " ".join(got.notes)


def test_no_column_hides_another_in_silence(save):
    assert "`question`" in read(save("question,input,x\nq,r,1\n")).notes[0]
    with pytest.raises(Invalid, match="`score` is repeated"):
        read(save("id,Score,score\na,1,0\n"))


def weighed(*tests, stated=True):
    """Each test is its assertions' weights and scores, all for the metric `quality`."""
    data = promptfoo({f"q{n}": False for n in range(len(tests))})
    for result, test in zip(data["results"]["results"], tests, strict=True):
        asserts = [{"type": "contains", "metric": "quality", "weight": weight} for weight, _ in test]
        parts = [{"pass": bool(s), "score": s, "assertion": a} for a, (_, s) in zip(asserts, test, strict=True)]
        total = sum(weight for weight, _ in test)
        score = sum(w * s for w, s in test) / total if stated else sum(s for _, s in test)
        result["testCase"] |= {"assert": asserts, "description": None}
        result["namedScores"] = {"quality": score}
        result["gradingResult"] = {"componentResults": parts, "namedScoreWeights": {"quality": total} if stated else {}}
    return data


def quality(save, base, head):
    suite = diff(save(base, "base"), save(head, "head")).suites[0]
    return next(cell for cell in suite.cells if cell.metric == "quality")


def test_promptfoo_weighs_assertions_and_tests(save):
    cell = quality(save, weighed([(9, 1), (1, 0)], [(2, 1)]), weighed([(9, 0), (1, 1)], [(2, 1)]))
    assert (cell.base, cell.head) == pytest.approx((11 / 12, 3 / 12))


def test_an_older_promptfoo_adds_scores_up_and_ignores_weights(save):
    old = weighed([(9, 1), (1, 0)], [(2, 1)], stated=False)
    assert quality(save, old, old).head == pytest.approx(2 / 3)


def test_a_promptfoo_error_weighs_what_its_answer_would_have(save):
    base, head = (weighed([(9, 1)], [(1, 1)]) for _ in range(2))
    head["results"]["results"][0] |= {"failureReason": 2, "response": {"error": "down"}, "gradingResult": None}
    assert quality(save, base, head).delta == pytest.approx(-0.9)


def test_uneven_weights_outdate_a_baseline_but_not_a_diff(save):
    even, uneven = weighed([(1, 1)]), weighed([(1, 1)], [(5, 0)])
    assert len({read(save(data)).metrics[-1].fingerprint for data in (even, uneven)}) == 2
    assert quality(save, even, uneven).delta == 0


@pytest.mark.parametrize(
    ("failure", "crashed"),
    [
        ('message="openai.APIConnectionError: no route"', True),
        ('type="java.net.SocketTimeoutException" message="late"', True),
        ('type="TypeError" message="x is undefined"', True),
        ('message="AssertionError: KeyError: was not raised"', False),
        ('message="assert 1 == 2"', False),
        ('type="org.opentest4j.AssertionFailedError"', False),
        ('message="Error: expect(received).toBe(expected)"', False),
    ],
)
def test_a_test_that_crashed_is_an_error_and_not_a_wrong_answer(save, failure, crashed):
    [row] = read(save(f'<testsuite><testcase name="a"><failure {failure}/></testcase></testsuite>', "j.xml")).rows
    assert (row.error is not None, row.scores) == (crashed, {} if crashed else {"pass": 0})
