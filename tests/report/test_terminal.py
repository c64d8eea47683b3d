import io
import re
import subprocess
import sys
from random import Random

import pytest

from evalbot.report.terminal import show
from tests.support.hostile import acts_in_log, hostile, in_order
from tests.support.results import cell, everywhere, failed, large, never_ran, passed, result


@pytest.fixture
def terminal(capsys, monkeypatch):
    def attach():
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setenv("COLUMNS", "40")
        monkeypatch.delenv("NO_COLOR", raising=False)

    return attach


def test_a_log_gets_the_whole_story_in_plain_text(capsys):
    show(result(failed(notes=["Two cases are new."])))
    out = capsys.readouterr().out
    assert in_order(
        out,
        "❌ Retrieval eval failed: scores got worse\n",
        "- `hybrid` got worse",
        "Cases: q1 and q2\n",
        "Two cases are new.\n",
        "keyword   1.000 (±0.000)      1.000 (±0.000)\nhybrid    0.667 (🔴 -0.333)   0.667 (🔴 -0.333)\n",
        "lexical   hybrid   recall@5   0.333 (🔴 -0.667)\n",
        "q1 in hybrid\n",
        'head      ["doc-17", "doc-8", "doc-23"]',
    )
    assert "multi_hop" not in out
    assert "\x1b" not in out


def test_several_suites_end_with_the_tally(capsys):
    show(result(passed(), never_ran("agent")))
    assert capsys.readouterr().out.endswith("⚠️ 1 suite not measured and 1 passed\n")


def test_a_terminal_gets_colour_unless_asked_not_to(capsys, terminal, monkeypatch):
    terminal()
    show(result(failed()))
    assert capsys.readouterr().out.startswith("\x1b[1;31m❌")
    monkeypatch.setenv("NO_COLOR", "1")
    show(result(failed()))
    assert "\x1b" not in capsys.readouterr().out


def test_a_table_too_wide_for_the_terminal_is_turned(capsys, terminal):
    terminal()
    show(result(passed(cells=[cell(variant="hybrid", metric=f"recall@{k}") for k in (1, 3, 5)])))
    assert "\nrecall@3   0.860 (±0.000)\n" in capsys.readouterr().out


@pytest.mark.parametrize("wrapped", [False, True])
def test_hostile_text_in_every_field_does_not_act(capsys, terminal, monkeypatch, wrapped):
    if wrapped:
        terminal()
        monkeypatch.setenv("NO_COLOR", "1")
    random = Random(3)
    for _ in range(200):
        show(result(everywhere(lambda: hostile(random, 20), "fail")))
        assert not acts_in_log(capsys.readouterr().out)


def test_a_huge_result_stays_short(capsys):
    show(result(large(variants=100, word="ab ")))
    out = capsys.readouterr().out
    assert out.count("\n") < 250
    assert re.search("… and 180 more cells.*… and 297 more cases", out, re.DOTALL)


def test_an_ascii_stream_does_not_crash_it(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", stream)
    show(result(failed()))
    assert b"Retrieval eval failed" in stream.buffer.getvalue()


def test_importing_the_reports_loads_no_slow_library():
    code = "import sys; from evalbot.report import markdown, progress, terminal; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"rich", "jinja2"} & set(loaded.split())
