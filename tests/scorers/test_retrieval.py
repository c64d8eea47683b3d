import json
import random
from collections import defaultdict
from statistics import fmean

import pytest

from evalbot.errors import Invalid
from evalbot.records import Case
from tests.scorers.support import check, score, scorer

METRICS = ["recall@5", "precision@5", "hit@5", "mrr", "mrr@5", "ndcg@5", "map"]
TREC_NAMES = {"recall": "recall", "P": "precision", "success": "hit", "ndcg_cut": "ndcg"}


def test_a_worked_example():
    scores = [score(name, ["x", "a", "y", "b"], ["a", "b"]) for name in METRICS]
    assert scores == pytest.approx([1, 0.4, 1, 0.5, 0.5, 0.6509, 0.5], abs=5e-5)


def test_repeats_and_unknown_ids_keep_their_rank_and_earn_nothing():
    assert score("ndcg@5", ["a", "a"], ["a"]) == 1
    assert score("recall@2", ["a", "a", "b"], ["a", "b"]) == 0.5
    assert score("precision@2", ["a", "a"], ["a"]) == 0.5
    assert score("mrr", ["x", "x", None, "a"], ["a", "a"]) == 0.25


def test_grades():
    grades = {"a": 1, "b": 3, "c": 0, "d": -1}
    assert score("mrr", ["d", "c", "a", "b"], grades) == 1 / 3
    assert score("mrr", ["d", "c", "a", "b"], grades, relevant_from=2) == 1 / 4
    assert score("ndcg@1", ["a"], grades) == score("ndcg@1", ["a"], grades, relevant_from=2) == 1 / 3
    assert score("mrr", ["a"], ["a"], relevant_from=2) == 1


@pytest.mark.parametrize("gold", [[], {}, "[]", {"a": 0}, {"a": 1}])
def test_empty_gold_is_an_input_error(gold):
    with pytest.raises(Invalid, match="no relevant item"):
        check("recall@5", gold, relevant_from=2)


def test_promoting_a_relevant_item_never_lowers_a_score():
    rng = random.Random(0)
    for _ in range(300):
        gold = {name: rng.randint(1, 3) for name in rng.sample("abcdefgh", rng.randint(1, 7))}
        ranking = rng.choices("abcdefghxyz", k=rng.randrange(12))
        ideal = sorted(gold, key=gold.get, reverse=True)
        better = [ideal[0], *(name for name in ranking if name != ideal[0])]
        for name in METRICS:
            assert 0 <= score(name, ranking, gold) <= score(name, better, gold) + 1e-12
            assert score(name, better, gold) - 1e-12 <= score(name, ideal, gold) <= 1
        assert score("ndcg@5", ideal, gold) == score("map", ideal, gold) == 1


def test_anchors_score_as_ids_do_and_stay_in_range_when_chunks_merge():
    rng = random.Random(0)
    for _ in range(300):
        gold = [f"fact {name}." for name in rng.sample("abcdefgh", rng.randint(1, 7))]
        chunks = [f"fact {name}." for name in rng.choices("abcdefghxyz", k=rng.randrange(12))]
        merged = [" ".join(chunks[start : start + 3]) for start in range(0, len(chunks), 3)]
        for name in METRICS:
            assert score(name, chunks, gold, anchors=True) == score(name, chunks, gold)
            least = 0 if name == "precision@5" else score(name, chunks, gold)
            assert least <= score(name, merged, gold, anchors=True) <= 1


def columns(path):
    return [line.split() for line in path.read_text().splitlines() if line.strip()]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("published", "qrels", "results", "level"),
    [
        ("aq", "qrels.test", "results.test", 1),
        ("aql", "qrels.rel_level", "results.test", 2),
        ("aqc", "qrels.test", "results.trunc", 1),
    ],
)
def test_equal_to_trec_eval(shared, published, qrels, results, level):
    folder, gold, runs = shared / "trec_eval", defaultdict(dict), defaultdict(list)
    for topic, _, doc, grade in columns(folder / qrels):
        gold[topic][doc] = int(grade)
    for topic, _, doc, _, similarity, *_ in columns(folder / results):
        runs[topic].append((float(similarity), doc))
    rankings = {topic: [doc for _, doc in sorted(runs[topic], reverse=True)] for topic in gold}

    compared = 0
    for measure, topic, value in columns(folder / f"out.test.{published}"):
        family, _, depth = measure.rpartition("_")
        name = {"map": "map", "recip_rank": "mrr"}.get(measure)
        if family in TREC_NAMES:
            name = f"{TREC_NAMES[family]}@{depth}"
        if name:
            topics = gold if topic == "all" else [topic]
            ours = fmean(score(name, rankings[t], gold[t], relevant_from=level) for t in topics)
            assert f"{ours:.4f}" == value, (measure, topic)
            compared += 1
    assert compared == 32 * 4  # measures, for three topics and overall


def test_equal_to_every_row_of_purvia(shared):
    scorers = {"recall_at_5": scorer("recall@5"), "mrr": scorer("mrr@10"), "ndcg_at_5": scorer("ndcg@5")}
    paths = sorted((shared / "purvia" / "runs").glob("*.jsonl"))
    assert paths
    for path in paths:
        for row in map(json.loads, path.read_text().splitlines()):
            case = Case(row["id"], expected=row["gold"])
            ours = {key: built.score(row, case).value for key, built in scorers.items()}
            assert ours == pytest.approx({key: row[key] for key in scorers}, abs=5e-5), (path.name, row["id"])
