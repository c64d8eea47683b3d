import pytest

from evalbot.scorers.hints import score_hint


@pytest.mark.parametrize(
    "reference",
    [
        "No tests came with it, so it should\n  score low on verification.",
        "Expect middling scores.",
        "This must be rated at most 2.",
        "Expected score: 4",
        "Give it a 5/5.",
        "It should not pass the gate.",
        {"notes": "deserves a score of 1"},
    ],
)
def test_a_reference_that_names_a_score(reference):
    assert score_hint(reference)


@pytest.mark.parametrize(
    "reference",
    [
        "The final score was 3-1.",
        "A student must score at least 50 to pass.",
        "The function should rate limit at 5 calls a second.",
        "Applicants should score 4.5 or more.",
        "Tests should fail when the input is empty.",
        None,
    ],
)
def test_a_reference_that_only_speaks_of_scores(reference):
    assert score_hint(reference) is None
