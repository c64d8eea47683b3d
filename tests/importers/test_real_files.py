"""Files that the tools themselves wrote, against values found without evalbot."""

from statistics import fmean

import pytest

from evalbot.files.source import Source
from evalbot.importers.read import read_results
from evalbot.pipeline.diff import diff

MEDBOT = ["context_recall", "context_precision", "faithfulness", "answer_relevancy", "answer_correctness"]
GEVAL = [f"{name} [GEval]" for name in ("Prioritization", "Helpfulness", "Clarity", "Evidence")]
MEANS = {
    "promptfoo/simple-cli.json": (4, 8, {}),
    "promptfoo/sample-export.json": (2, 4, {"pass": 0, "score": 0.6458}),
    "promptfoo/nicheiq.json": (8, 30, {"pass": 0, "score": 0}),
    "inspect/arc_sonnet.json": (5, 5, {"choice": 1}),
    "inspect/arc_qwen.json": (3, 3, {"choice": 1 / 3}),
    "inspect/simpleqa_no_samples.json": (1, 1, {"simpleqa_scorer": 0.431}),
    "inspect/popularity_cancelled.json": (3, 3, {"match": 2 / 3}),
    "deepeval/support_agent.json": (
        6,
        6,
        {"pass": 0.5, "Exact Match": 2 / 3, "Tool Correctness": 0.5, "Pattern Match": 0.5},
    ),
    "deepeval/markm8.json": (1, 1, {"pass": 1, **dict(zip(GEVAL, [0.9, 0.9, 0.9, 0.7], strict=True))}),
    "lm_eval/asdiv": (50, 50, {"acc": 0.92}),
    "lm_eval/asdiv/samples_asdiv_2024-08-21T03-44-09.494230.jsonl": (50, 50, {"acc": 0.92}),
    "lm_eval/math": (2, 2, {"exact_match": 0.0002}),
    "ragas/books.csv": (4, 4, {"context_precision": 0.375, "faithfulness": 0.8333, "context_recall": 0.5}),
    "ragas/medbot_k7.csv": (129, 129, dict(zip(MEDBOT, [0.9521, 0.8164, 0.8940, 0.8868, 0.6939], strict=True))),
    "ragas/medbot_k3.csv": (129, 129, dict(zip(MEDBOT, [0.8600, 0.8702, 0.8715, 0.8874, 0.6542], strict=True))),
    "junit/pytest-mixed.xml": (8, 8, {"pass": 6 / 8}),
    "junit/horovod-fail.xml": (4, 4, {"pass": 3 / 4}),
}
SIX = [
    "pydantic-evals-report.json",
    "inspect-log.eval",
    "inspect-log.json",
    "promptfoo-output.json",
    "deepeval-test-run.json",
]


@pytest.fixture
def read(shared):
    return lambda name: read_results(Source(shared / "results" / name, name))


@pytest.mark.parametrize("name", MEANS)
def test_counts_and_means(read, name):
    got, (cases, rows, means) = read(name), MEANS[name]
    assert (len(got.cases), len(got.rows)) == (cases, rows)
    found = {m.name: fmean(row.scores[m.name] for row in got.rows if m.name in row.scores) for m in got.metrics}
    assert found == pytest.approx(means, abs=5e-5)
    assert all(m.fingerprint and (m.low, m.high, m.direction) == (0, 1, "higher") for m in got.metrics)
    assert bool(got.incomplete) == ("simple-cli" in name or "cancelled" in name)
    assert not any(row.repeat for row in got.rows)


@pytest.mark.parametrize("name", SIX)
def test_one_suite_reads_alike_from_every_tool(read, shared, name):
    got = read(f"generated/{name}")
    metric = got.metrics[0].name
    rows = {row.case.removeprefix("six/"): row for row in got.rows}
    scores = {case: row.scores.get(metric) for case, row in rows.items()}
    assert scores == {"geo-1": 1, "geo-2": 1, "geo-3": 0, "math-1": 1, "math-2": 1, "math-3": None}
    assert (rows["geo-3"].output, rows["geo-3"].error) == ("Sydney", None)
    assert rows["math-3"].error and metric in rows["math-3"].lost and not rows["math-3"].fault
    path = shared / "results" / "generated" / name
    cells = {cell.category: cell.head for cell in diff(path, path).suites[0].cells if cell.metric == metric}
    assert cells == pytest.approx({None: 4 / 6, "geography": 2 / 3, "math": 2 / 3})


def test_promptfoo_variants_costs_and_crashes(read):
    export, niche = read("promptfoo/sample-export.json"), read("promptfoo/nicheiq.json")
    assert {row.variant for row in export.rows} == {"openai:gpt-5", "openai:gpt-5-mini"}
    assert not any(row.error for row in export.rows)
    assert sum(row.usage.usd for row in export.rows) == pytest.approx(0.003981)
    assert sum(row.usage.usd or 0 for row in niche.rows if row.usage) == pytest.approx(0.010672, abs=1e-6)
    assert len({row.variant for row in niche.rows}) == 8
    assert sum(row.fault for row in niche.rows) == 18


def test_totals_say_what_they_are(read):
    assert "1,000 samples" in read("inspect/simpleqa_no_samples.json").notes[0]
    assert [row.scores["exact_match"] for row in read("lm_eval/math").rows] == [0, 0.0004]
    polymer = read("lm_eval/polymer")
    assert (polymer.rows[0].scores, polymer.rows[0].lost) == ({}, ("mae",))
    assert (polymer.metrics[0].direction, polymer.metrics[0].high) == ("lower", None)


def test_skips_contexts_and_positions(read):
    assert [len(read(f"junit/{name}.xml").skipped) for name in ("pytest-mixed", "horovod-fail")] == [2, 1]
    assert all(isinstance(row.context, list) for row in read("ragas/books.csv").rows)
    essay = read("deepeval/markm8.json")
    assert "test_case" not in essay.cases[0].id and essay.metrics[1].pass_at == 0.6


def test_a_real_before_and_after(shared):
    result = diff(*(shared / "results" / "ragas" / f"medbot_{k}.csv" for k in ("k7", "k3")))
    cells = {cell.metric: cell for cell in result.suites[0].cells}
    assert (result.verdict, cells["context_recall"].status) == ("fail", "regressed")
    assert cells["context_recall"].interval == pytest.approx((-0.1371, -0.0471), abs=0.005)
    assert cells["context_precision"].interval == pytest.approx((0.0297, 0.0777), abs=0.005)
