from random import Random

import pytest

from evalbot.report import escape
from tests.support.hostile import PIECES, Rendered, acts_in_log, hostile

RANDOM = Random(1)
SAMPLES = PIECES + [hostile(RANDOM) for _ in range(1500)]
TABLE = ["table", "thead", "tr", "th", "th", "tbody", "tr", "td"]


def squeezed(value):
    return "".join(value.split())


@pytest.mark.parametrize(
    ("apply", "frame", "tags"),
    [
        (escape.text, "{}\n\nend", ["p", "p"]),
        (escape.text, "## {}\nend", ["h2", "p"]),
        (escape.text, "- {}\n- end", ["ul", "li", "li"]),
        (escape.text, "| | |\n|-|-|\n| {} | end |", [*TABLE, "td"]),
        (escape.code, "{} end", ["p", "code"]),
        (escape.cell, "| | |\n|-|-|\n| {} | end |", [*TABLE, "code", "td"]),
        (escape.fenced, "{}\nend", ["pre", "code", "p"]),
    ],
)
def test_any_text_is_shown_whole_and_does_nothing(apply, frame, tags):
    for sample in SAMPLES:
        if sample.strip():
            page = Rendered(frame.format(apply(sample)))
            assert (page.tags, page.live) == (tags, []), sample
            assert squeezed(page.text) == squeezed(escape.visible(sample)) + "end", sample


@pytest.mark.parametrize(
    ("apply", "frame", "tags"),
    [
        (escape.prose, "- {}\n- end", ["ul", "li", "li"]),
        (escape.html, "<details><summary>{}</summary>\n\nend\n\n</details>", ["details", "summary", "p"]),
    ],
)
def test_a_message_gives_code_spans_and_nothing_else(apply, frame, tags):
    for sample in SAMPLES:
        page = Rendered(frame.format(apply(sample)))
        assert ([tag for tag in page.tags if tag != "code"], page.live) == (tags, []), sample
        shown = squeezed(page.text).replace("`", "")
        assert shown == squeezed(escape.visible(sample)).replace("`", "") + "end", sample


def test_the_check_sees_text_that_was_not_escaped():
    assert Rendered("@name #12 $x$ <!-- evalbot -->").live == ["@n", "#1", "$", "$", " evalbot "]
    assert acts_in_log("ok\n  ::error::x ##[error]\x1b") == ["  ::error::x ##[error]\x1b", "\x1b", "##["]


@pytest.mark.parametrize(
    "plain",
    ["recall@5", "f1@0.5", "single_chunk", "0.860 (±0.000)", "-0.5", "mode=hybrid, k=5", "R&D: a < b"],
)
def test_ordinary_names_stay_readable(plain):
    assert escape.text(plain) == escape.prose(plain) == escape.log(plain) == plain


def test_names_in_a_message_stay_code():
    assert escape.prose("`a|b*` beat *`@c`*") == r"`a|b*` beat \*`@c`\*"


def test_no_text_acts_in_a_log():
    for sample in SAMPLES:
        assert not acts_in_log(escape.log(sample)), sample


def test_a_log_line_can_be_wrapped_at_any_blank():
    assert not acts_in_log(escape.log("see ::error::x and ::add-mask::y").replace(" ", "\n"))


def test_a_log_keeps_lines_and_scoped_names_and_drops_colour():
    assert escape.log("\x1b[31mtest.py::test_a\x1b[0m\r\n\tat ::1") == "test.py::test_a\n\tat ::1"
