import random
from contextlib import suppress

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
        ("about .5", 0.5),
        ("so...7", 7),
        ("6.02e23 atoms", 6.02e23),
        ("2 litres of H2O, says v1.25", 2),
        ("**15%**", 15),
        ("答案是42", 42),
        (0.1 + 0.2, 0.3),
        (1000, "$1,000"),
        (r"$\boxed{7{,}250}$", 7250),
        (r"\(1\,234\,567.5\)", 1234567.5),
        (r"so \boxed{\$1,\!000}.", 1000),
        (r"$-\$12$", -12),
        (r"-\$12", -12),
        ("$-12", -12),
        ("–12", -12),
        ("x = - 12", -12),
        ("minus 12 degrees", -12),
        ("- 12", 12),
        ("Costs:\n- 3\n- 12", 12),
        ("It is 3/4", 0.75),
        (r"$-\dfrac{3}{4}$", -0.75),
        (r"2\frac12", 2.5),
        ("2½ cups", 2.5),
        ("1 1/2", 1.5),
        ("2 and 3/4", 2.75),
        ("$- 12$", -12),
        ("Option B - 12", 12),
        ("a $20 B&B", 20),
        ("a 5 mile run", 5),
        ("2/3", 2 / 3),
        (0.75, "3/4"),
        ("3 x 10^5", 300000),
        (r"$1.5 \times 10^{-3}$ m", 0.0015),
        ("3×10⁸ m/s", 3e8),
        ("10^6", 1e6),
        ("1e-7", 1e-7),
        (1e100, "1e+100"),
        ("1.2 million people", 1200000),
        (r"$1.2\text{ million}$", 1200000),
        ("**2** hundred thousand", 200000),
        ("5k", 5000),
        ("$5M", 5e6),
        ("€2.5 bn", 2.5e9),
        ("5m", 5),
        ("5 millimetres", 5),
        ("$300 K$", 300),
        ("5 m² or so", 5),
        (r"$12 \text{ cm}^2$", 12),
        (r"$45^\circ$", 45),
        ("the 3rd", 3),
        ("a 12-year-old", 12),
        ("$15/hour", 15),
        ("1 234 567", 1234567),
        ("1\u202f234,5", 1234.5),
        ("1.234,56 €", 1234.56),
        ("12,34,567", 1234567),
        ("1'000 or so", 1000),
        ("1_000", 1000),
        ("٤٢", 42),
        ("４２", 42),
        ("in 2020 150 came", 150),
        ("$9 * 2 = $<<9*2=18>>18\n#### 18", 18),
        (r"$\frac{36}{2} = 18$", 18),
        ("At 3:45 on 2024-03-15, for 10-20 people, it was _7_.", 7),
        ('```json\n{"total": 3}\n```', 3),
    ],
)
def test_the_number_is_found(output, number):
    assert score("number", output, number) == 1


@pytest.mark.parametrize(
    "output",
    [
        *("pages 10-20", "10 – 20%", "10%-20%", "$10-$20", "10 to 20", "between 10 and 20", "3 or 4", "3 out of 4"),
        *("5 ± 2", r"$5 \pm 2$", "3:45", "3:45 pm", "3h30", "2 hours 30 minutes", "5'11", "2024-03-15", "3/4/2020"),
        *("15.03.2024", "1.2.3", "1,2,3", "3,14", "0,125", "1,2345", "1/0", "0x1F", "2^10", "2**10", "5²", "3 + 4"),
        *("(3+4)/2", "x/2", "x^2", "x - 2", "3x^2", "2^n", "√2", "sqrt(2)", "2π", r"2\pi", r"2\sqrt{3}", r"\sqrt{2}"),
        *(
            r"\frac{x}{2}",
            r"\frac{1}{x}",
            r"\frac{\pi}{2}",
            r"0.\overline{3}",
            r"0.1\overline{6}",
            "e^{2}",
            r"\sqrt2",
            r"\log_2 8",
        ),
        *(
            "300K",
            "7B",
            "1.2 M",
            "3 Millionen",
            "2 quadrillion",
            "3万",
            "1 million 200 thousand",
            "2 and a half",
            "5k-10k",
        ),
        '```json\n{"total": 3, "tokens": 90}\n```',
    ],
)
def test_a_number_that_is_partly_understood_is_an_error(output):
    with pytest.raises(Unscorable):
        score("number", f"It is {output}." if "`" not in output else output, 2)


@pytest.mark.parametrize(
    ("tail", "parts"),
    [
        ("with COVID-19", [19]),
        ("says GPT-4", [4]),
        ("says gpt-3.5-turbo", [3.5]),
        ("says Llama-3.1-70B", [3.1, 70]),
        ("says gpt-4o-mini-2024-07-18", [4, 18]),
        ("for SARS\u2011CoV\u20112", [2]),
        ("with B12", [12]),
        ("by Ту-154", [154]),
    ],
)
def test_the_digits_of_a_name_are_no_number(tail, parts):
    assert score("number", f"It takes 5 days {tail}.", 5) == 1
    assert {score("number", f"I cannot say, {tail}.", part) for part in parts} == {0}


@pytest.mark.parametrize(
    "date",
    [
        *("March 3, 2020", "Mar. 3rd 2020", "3 March 2020", "the 3rd of March, 2020", "March 2020", "03-Mar-2020"),
        *("march 3, 2020", "Q3 2020"),
        *("March 3-4, 2020", "2020-03-03", "2020-03-03T10:00:00Z", "3/3/2020", "03.03.2020", "2020年3月3日"),
    ],
)
def test_a_date_is_passed_over_unless_it_may_hold_the_answer(date):
    said = f"We sold 75 on {date}."
    assert (score("number", said, 75), score("number", said, 76)) == (1, 0)
    with pytest.raises(Unscorable, match="a part of the date"):
        score("number", said, 2020)
    assert score("number", f"On {date}, we sold 75.", 2020) == 0


def test_what_only_looks_like_a_name_or_a_date_is_still_read():
    for said in ("She gives April 5 apples.", "In March 5 people came.", "It may 5", "March: 5", "It is 5 in May."):
        assert score("number", said, 5) == 1, said
    assert score("number", "答案是-5", -5) == score("number", "It opened in 2020.", 2020) == 1
    with pytest.raises(Unscorable):
        score("number", "5 km-10 km", 5)


def test_any_text_is_scored_or_refused():
    rng = random.Random(0)
    parts = [*"0129.,-+/^$e k{}()%'_²½", "\\frac", "\\,", " million", "10^", "000"]
    for _ in range(3000):
        with suppress(Unscorable):
            assert score("number", "".join(rng.choices(parts, k=rng.randrange(9))), 7) in (0, 1)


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
