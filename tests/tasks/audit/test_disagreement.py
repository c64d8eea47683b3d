"""The arithmetic behind a split, and the premises in a text."""

import pytest

from evalbot.tasks.audit.panel import disagreement
from evalbot.tasks.audit.premises import Rated, premises_in, triage

TASKS = {"code", "research", "decision", "other"}


def between(views, confidences):
    return disagreement(dict(zip("abc", views, strict=False)), dict(zip("abc", confidences, strict=False)))


@pytest.mark.parametrize(
    ("views", "confidences", "score", "tasks"),
    [
        (["Refunds take 5 days"] * 2 + ["Refunds take 10 days"], [0.9, 0.8, 0.4], 0.3264, {"code", "decision"}),
        (["a b c", "a b d"], [0.8, 0.8], 0.3, {"decision"}),
        (["The cat sat", "The feline rested"], [0.9, 0.9], 0.48, TASKS),
        (["same", "same"], [1, 0], 0.2, set()),
        (["Paris.", "paris"], [1, 1], 0, set()),
    ],
)
def test_scores_and_thresholds(views, confidences, score, tasks):
    found = between(views, confidences)
    assert (found.disagreement_score, set(filter(found.exceeds, TASKS))) == (score, tasks)
    assert (found.disagreement_type, found.consensus_view, found.minority_view) == ("FACTUAL", views[0], views[-1])


@pytest.mark.parametrize(
    ("view", "kind", "action"),
    [
        ("You should see the risk", "RISK_ASSESSMENT", "request_user_judgment"),
        ("Tone is more important instead", "VALUE_JUDGMENT", "request_user_judgment"),
        ("Better to ask", "APPROACH", "proceed_with_consensus"),
        ("A brisk shoulder", "FACTUAL", "run_additional_queries"),
    ],
)
def test_the_type_is_the_first_with_a_whole_keyword(view, kind, action):
    found = between(["Fine", view], [0.5, 0.5])
    assert (found.disagreement_type, found.recommended_action) == (kind, action)


def test_the_minority_is_another_model_and_ties_go_to_the_earlier():
    found = between("xyz", [0.5] * 3)
    assert (found.consensus_model, found.minority_model, between("x", [1])) == ("a", "b", None)


@pytest.mark.parametrize("confidences", [[0.5], [0.5, 1.1], [-0.1, 1], [float("nan"), 1], [1, 1, 1]])
def test_confidences_must_fit_the_views(confidences):
    with pytest.raises(ValueError, match="one confidence from 0 to 1"):
        between("xy", confidences)


def test_premises_are_sentences_with_a_whole_marker():
    first, second = premises_in("It works because X is cached! Ship it. Assuming Y holds, go")
    assert (first, second) == ("It works because X is cached", "Assuming Y holds, go")
    questions, rest = triage([Rated(first, 0.69), Rated(second, 0.70)])
    assert ([each.premise for each in questions], rest) == ([first], [])
    assert premises_in("A sincere reply\n Since 2.5 is low, because of it ") == ["Since 2.5 is low, because of it"]


def test_the_latest_confidence_counts_and_questions_are_rationed():
    rated = [Rated(*each) for each in [("A", 0.1), ("b", 0.5), (" a ", 0.9), ("c", 0.6), ("d", 0.2)]]
    assert [[each.premise for each in some] for some in triage(rated, 2)] == [["d", "b"], ["c"]]
