import pytest
from pydantic import ValidationError

from evalbot.errors import Invalid, Unscorable
from evalbot.files import limits
from evalbot.scorers.base import Score
from tests.scorers.support import check, score, scored, scorer


@pytest.mark.parametrize(
    ("left", "right", "equal"),
    [
        (" Paris\n", "Paris", 1),
        ("paris", "Paris", 0),
        ("5", 5, 1),
        (5.0, "5", 1),
        ("007", 7, 0),
        ("1.10", "1.1", 0),
        (True, 1, 0),
        ("true", True, 1),
        ("true", 1, 0),
        ([True], [1], 0),
        (0, False, 0),
        ('{"b": 2, "a": [1]}', {"a": [1], "b": 2}, 1),
        ('{"b": 2, "a": 1}', '{"a":1,"b":2}', 1),
        ({"a": "5"}, {"a": 5}, 0),
        ([1, 2], [2, 1], 0),
        ("", "", 1),
    ],
)
def test_equals(left, right, equal):
    assert score("equals", left, right) == score("equals", right, left) == equal
    assert score("equals", left, right, negate=True) == 1 - equal


def test_equals_can_ignore_case():
    assert score("equals", {"city": "STRASSE"}, {"city": "Straße"}, ignore_case=True) == 1
    assert score("equals", True, "TRUE", ignore_case=True) == 1


def test_a_value_beats_the_case_even_when_it_is_null():
    assert score("equals", "a", "b", value="a") == 1
    assert score("equals", None, value=None) == 1
    assert score("equals", "oops", value=None) == 0


def test_against_names_another_field():
    assert score("equals", "a", "b", extra={"intent": "a"}, against="intent") == 1
    with pytest.raises(ValidationError, match="not both"):
        scorer("equals", value="a", against="intent")


@pytest.mark.parametrize("name", ["equals", "contains", "regex", "number", "f1", "json_schema", "tool_calls"])
def test_a_case_with_nothing_to_compare_with_is_invalid(name):
    with pytest.raises(Invalid, match="it has no `expected`"):
        check(name, None)


@pytest.mark.parametrize(
    ("wanted", "options", "result"),
    [
        ("30 days", {}, Score(1)),
        (30, {}, Score(1)),
        ("refund", {}, Score(0, "lacks `refund`")),
        ("refund", {"ignore_case": True}, Score(1)),
        (["Refund", "x", "z"], {}, Score(0, "lacks `x` and 1 more")),
        (["Refund", "x"], {"match": "any"}, Score(1)),
        (["z", "x"], {"match": "any"}, Score(0, "lacks `z` and 1 more")),
        (["x", "days"], {"negate": True}, Score(0, "contains `days`")),
        (["x", "z"], {"negate": True}, Score(1)),
        ('["Refund", "days"]', {}, Score(1)),
        ("[30]", {}, Score(0, "lacks `[30]`")),
        ("a`b\nc", {}, Score(0, "lacks `a'b c`")),
    ],
)
def test_contains(wanted, options, result):
    assert scored("contains", "Refunds take 30 days.", wanted, **options) == result


def test_a_null_output_holds_no_text():
    assert score("contains", None, "null") == 0


@pytest.mark.parametrize("wanted", ["", " ", [], ["a", ""], {"a": 1}, [None]])
def test_contains_refuses_what_every_output_or_none_would_pass(wanted):
    with pytest.raises(Invalid, match="none blank"):
        check("contains", wanted)
    with pytest.raises(ValidationError, match="none blank"):
        scorer("contains", value=wanted)


def test_regex_searches():
    assert score("regex", "Order AB-12 shipped", r"[A-Z]+-\d+") == 1
    assert score("regex", "order ab-12", value=r"AB-\d+") == 0
    assert score("regex", "order ab-12", value=r"AB-\d+", ignore_case=True) == 1
    assert scored("regex", "pin 1234", value=r"\d{4}", negate=True) == Score(0, "contains `1234`")
    assert score("regex", "no pin", value=r"\d{4}", negate=True) == 1


@pytest.mark.parametrize("pattern", ["(", "a{99999999999}", ["a-z"], ""])
def test_a_bad_pattern_is_found_before_the_run(pattern):
    with pytest.raises(ValidationError, match=r"not a regular expression|must be text"):
        scorer("regex", value=pattern)
    with pytest.raises(Invalid):
        check("regex", pattern)


def test_a_pattern_that_backtracks_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.05)
    with pytest.raises(Unscorable, match=r"took over 0\.05 seconds"):
        score("regex", "a" * 60 + "!", value="(a+)+$")


@pytest.mark.parametrize(
    ("output", "expected", "f1"),
    [
        ("The Eiffel Tower!", "eiffel tower", 1),
        ("tower in Paris", "Eiffel Tower", 0.4),
        ("no no no", "no", 0.5),
        ("NYC", ["New York", "NYC"], 1),
        ("", "Paris", 0),
        ("", "A", 0),
        ("a", "A", 1),
        ("", "?", 0),
        ("東京です。", "東京", 2 / 3),
        (["Billing", "late fee"], ["billing", "refund"], 0.5),
        ('["billing"]', ["billing", "refund"], 2 / 3),
        ([], ["billing"], 0),
    ],
)
def test_f1(output, expected, f1):
    assert score("f1", output, expected) == pytest.approx(f1)


@pytest.mark.parametrize(
    ("right", "particle", "other"),
    [
        ("จัดส่งฟรีภายในสามวันทำการ", "ค่ะ", "กรุณาติดต่อฝ่ายบริการลูกค้า"),
        ("ຈັດສົ່ງຟຣີພາຍໃນສາມມື້", "ເດີ", "ກະລຸນາຕິດຕໍ່ພວກເຮົາ"),
        ("ដឹកជញ្ជូនឥតគិតថ្លៃក្នុងបីថ្ងៃ", "ចាស។", "សូមទាក់ទងមកយើងខ្ញុំ"),
        ("သုံးရက်အတွင်းအခမဲ့ပို့ပေးမည်", "ရှင်။", "ကျေးဇူးပြု၍ဆက်သွယ်ပါ"),
        ("ཉིན་གསུམ་ནང་རིན་མེད་སྐྱེལ", "་ལགས།", "ང་ཚོར་འབྲེལ་བ་གནང་རོགས"),
    ],
)
def test_f1_gives_part_credit_in_scripts_with_no_spaces(right, particle, other):
    assert score("f1", right, right) == 1
    assert 0.8 < score("f1", right + particle, right) < 1
    assert score("f1", other, right) < 0.2


def test_f1_minds_tone_marks_and_not_optional_spaces():
    assert score("f1", "จัดส่ง ฟรี\u200bวันนี้", "จัดส่งฟรีวันนี้") == 1
    assert score("f1", "ไม่", "ไม้") == 0
