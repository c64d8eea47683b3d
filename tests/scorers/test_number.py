import random

import pytest
from pydantic import ValidationError

from evalbot.errors import Invalid, Unscorable
from evalbot.scorers.base import Score
from tests.scorers.support import check, score, scored, scorer


@pytest.mark.parametrize(
    ("output", "number"),
    [
        (42, "42"),
        ("3 boxes of 4 make 12.", 12),
        ("It costs $1,234,567.50 in all", 1234567.5),
        ("a loss of -$20", -20),
        ("−5 °C", -5),
        ("pages 10-20", 20),
        ("1,2,3", 3),
        ("about .5", 0.5),
        ("so...7", 7),
        ("6.02e23 atoms", 6.02e23),
        ("2 litres of H2O, says v1.25", 2),
        ("**15%**", 15),
        ("答案是42", 42),
        (0.1 + 0.2, 0.3),
        (1000, "$1,000"),
    ],
)
def test_the_number_is_found(output, number):
    assert score("number", output, number) == 1


def test_a_wrong_answer_says_what_was_read():
    assert scored("number", "12, from 3 boxes", 12) == Score(0, "read as `3`")
    assert scored("number", "I cannot say", 12) == scored("number", True, 1) == Score(0, "has no number")
    assert score("number", 2**64 + 1, 2**64) == 0
    assert score("number", "9" * 5000, 1, tolerance=1) == 0


def test_a_value_on_the_tolerance_passes():
    assert [score("number", got, 1, tolerance=0.1) for got in (0.89, 0.9, 1.1, 1.11)] == [0, 1, 1, 0]
    assert [score("number", got, -200, relative_tolerance=0.01) for got in (-202, -203)] == [1, 0]


def test_numbers_survive_being_written_in_a_sentence():
    rng = random.Random(0)
    for _ in range(500):
        number = round(rng.uniform(-1, 1) * 10 ** rng.randrange(10), 2)
        sentence = f"Step 1 gives {number:{rng.choice(['', ',', ',.2f', '.12e'])}}."
        assert (score("number", sentence, number), score("number", sentence, number + 0.01)) == (1, 0)


def test_bad_input_is_explained():
    for expected in ("many", "1 or 2", True, [1]):
        with pytest.raises(Invalid, match="must be one number"):
            check("number", expected)
    with pytest.raises(ValidationError):
        scorer("number", tolerance=-1)
    with pytest.raises(Unscorable, match="`field`"):
        score("number", {"total": 5, "tokens": 90}, 5)
