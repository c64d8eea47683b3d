"""Purvia's recorded retrieval runs give the figures that it published."""

import pytest

pytestmark = pytest.mark.in_process

METRICS = ("recall@5", "mrr@10", "ndcg@5")
VECTOR = {
    None: (0.860, 0.772, 0.779),
    "single_chunk": (0.900, 0.825, 0.845),
    "multi_hop": (0.933, 0.850, 0.828),
    "adversarial": (0.600, 0.437, 0.465),
    "paraphrase": (1, 1, 1),
}
PUBLISHED = {
    "vector": VECTOR,
    "hybrid": VECTOR | {None: (0.860, 0.759, 0.769), "adversarial": (0.600, 0.370, 0.415)},
    "keyword": {
        None: (0.110, 0.120, 0.112),
        "single_chunk": (0.250, 0.250, 0.250),
        "multi_hop": (0.033, 0.067, 0.041),
        "adversarial": (0, 0, 0),
        "paraphrase": (0, 0, 0),
    },
}


def test_a_replay_against_itself(project, shared):
    project.commit(
        {
            "evals/r/suite.yaml": f"""
                cases: {{path: {shared}/purvia/runs/2026-06-24.jsonl, fields: {{output: retrieved}}}}
                variants: {{mode: [vector, keyword, hybrid]}}
                scorers: [{", ".join(METRICS)}]
            """
        }
    )
    outcome = project.evalbot("compare")
    for variant, categories in PUBLISHED.items():
        for category, values in categories.items():
            found = [outcome.cell(metric, variant, category)["head"] for metric in METRICS]
            assert found == pytest.approx(values, abs=0.00051)
    assert (outcome.code, {cell["status"] for cell in outcome.suite["cells"]}) == (0, {"same"})
    assert outcome.comment.count("(±0.000)") == 45


def test_the_share_of_tau_bench_tasks_that_pass_every_time(project, shared):
    app = f"""
        import csv, collections
        rewards = collections.defaultdict(list)
        for row in csv.DictReader(open({str(shared / "tau_bench/gpt-4o-airline.csv")!r})):
            rewards[row["task_id"]].append(float(row["reward"]))
        answer = lambda task: "done" if rewards[task].pop() else "failed"
    """
    tasks = [{"id": f"t{n}", "input": str(n), "expected": "done"} for n in range(50)]
    spec = "target: {python: app.py:answer}\nscorers: [equals]\nrepeats: 4\nconcurrency: 1"
    outcome = project.write({"app.py": app, "evals/tau/suite.yaml": spec, "evals/tau/cases.jsonl": tasks}).evalbot(
        "run"
    )
    assert outcome.cell("equals")["head"] == pytest.approx(0.42)
    assert "10 of 50 cases passed every time in 4 repeats (pass^4 = 0.200)." in outcome.stdout
