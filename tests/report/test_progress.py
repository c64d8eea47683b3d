import re
import sys
import threading

from evalbot.report import progress
from tests.support.hostile import acts_in_log


def test_a_log_gets_one_line_a_task(capsys):
    with progress.reporter() as report:
        report.begin("set-up", None)
        report.end("set-up")
        report.begin("head", 50)
        report.begin("base", 50)
        for _ in range(25):
            report.advance("head", 2)
        report.end("head")
        report.end("base")
        report.begin("head", 3)
        report.advance("head", 3)
        report.end("head")
    out, err = capsys.readouterr()
    assert out == ""
    assert re.fullmatch(r"set-up \(.+\)\nhead \(50 of 50, .+\)\nbase \(0 of 50, .+\)\nhead \(3 of 3, .+\)\n", err)


def test_a_silent_step_still_gives_a_sign_of_life(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.001)
    said, heard = [], threading.Event()
    with progress.reporter() as report:
        report.say = lambda message: (said.append(message), heard.set())
        report.begin("set-up", None)
        assert heard.wait(60)
    assert said[0].startswith("Still running: set-up (")


def test_names_and_messages_do_not_act(capsys):
    with progress.reporter() as report:
        report.begin("::error::\x1b]0;x\x07", 1)
        report.end("::error::\x1b]0;x\x07")
        report.say("ok\n  ::warning::x ##[error]")
    err = capsys.readouterr().err
    assert err.count("\n") == 3
    assert not acts_in_log(err)


def test_a_terminal_gets_bars_and_reads_no_markup(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.delenv("CI", raising=False)
    with progress.reporter() as report:
        report.begin("[/]head", 4)
        report.advance("[/]head", 3)
        report.begin("set-up", None)
        report.say("[red]:tada:")
        report.end("[/]head")
    err = capsys.readouterr().err
    assert "━" in err
    assert "[red]:tada:" in err
    assert "[/]head (3 of 4, " in err
