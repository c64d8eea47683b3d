import random

import pytest

from evalbot.records import Case, Result, Row, Run
from evalbot.report import folder
from evalbot.report.answers import answers
from evalbot.report.page import page
from evalbot.store import history
from tests.support.browser import Browser
from tests.support.hostile import hostile
from tests.support.results import errored, everywhere, failed, never_ran, passed, result

IDS = ".case > summary b"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(chromium, tmp_path):
    def opened(shown, **screen):
        (tmp_path / "report.html").write_bytes(page(shown, [(each, answers(each)) for each in shown.suites], {}))
        chromium.open(tmp_path / "report.html", **screen)
        return chromium

    yield opened
    assert not chromium.seen("Runtime.exceptionThrown", "Log.entryAdded")
    assert len(chromium.seen("Network.requestWillBeSent")) == 1


def choose(browser, name, value):
    menu = f"document.getElementById('{name}')"
    browser.value(f"{menu}.value = '{value}'; {menu}.dispatchEvent(new Event('input'))")


def test_filters_combine_and_a_finding_shows_its_cases(show):
    browser = show(result(failed()))
    assert browser.texts("h1") == ["Retrieval eval failed: scores got worse"]
    assert browser.texts(".case .badge") == ["worse"] * 2 + ["same"] * 10
    choose(browser, "category", "lexical")
    choose(browser, "variant", "hybrid")
    assert browser.texts(IDS) == ["q1", "q2", "q3"]
    choose(browser, "status", "same")
    assert browser.texts(IDS) == ["q3"]
    browser.click(".finding button")
    assert browser.texts(IDS) == ["q1", "q2"] * 2
    browser.click("#clear")
    assert browser.texts("#count") == ["1 to 12 of 12"]


def test_the_keyboard_searches_and_opens_a_case_with_its_diff_and_reason(show):
    suite = failed()
    suite.base.rows[3].output = "Yes, it is sold in 3 shops."
    suite.head.rows[3].output = "No, it is sold in 4 shops."
    suite.head.rows[3].notes = {"recall@5": "Contradicts the catalogue."}
    browser = show(result(suite))
    browser.press("/", *"tx-90 ADAPTER")
    assert browser.texts(IDS) == ["q2", "q2"]
    browser.press("ArrowDown", "ArrowDown", "ArrowUp", "Enter")
    assert (browser.texts("del"), browser.texts("ins")) == (["Yes", "3 "], ["No", "4 "])
    assert "Contradicts the catalogue." in browser.texts(".why")
    browser.press("/", *" zebra")
    assert browser.texts("#count") == ["No case matches"]


def test_many_cases_come_a_page_at_a_time_and_a_long_diff_is_coarse(show):
    ids = [f"c{n}" for n in range(120)]
    base, head = (
        Run(rows=[Row(case, output=f"start {words * 1500}end") for case in ids]) for words in ("a b ", "b c ")
    )
    browser = show(result(passed(cases=[*map(Case, ids)], base=base, head=head)))
    for _ in range(3):
        browser.click("#next")
    assert browser.texts(IDS) == ids[100:]
    browser.press("Enter")
    assert browser.texts("ins") == ["b c " * 1500]


def test_hostile_text_stays_text(show):
    seeded = random.Random(8)
    markup = "</script><!--<script><img src=x onerror=alert(1)>{{ script }}"
    words = [lambda: markup, lambda: "__proto__", *[lambda: hostile(seeded)] * 10]
    browser = show(result(*(everywhere(word, "fail") for word in words)))
    for at in range(len(words), 0, -1):
        browser.click(f"nav button:nth-child({at})")
        browser.click("summary")
        assert browser.texts(".detail")
        assert not browser.texts("main :is(img, script, a, iframe)")
        assert not {"\u202e", "\x1b", "\0"} & set(browser.texts("main")[0])
    assert markup in browser.texts(".detail pre")


@pytest.mark.parametrize("suites", [[errored(), never_ran("other")], [passed(base=None)], [never_ran()], []])
def test_any_result_fits_a_phone_in_the_dark(show, suites):
    browser = show(Result(verdict="error", suites=suites), width=360, scheme="dark")
    browser.click("summary")
    assert browser.texts("h1.error")
    assert browser.value("document.documentElement.scrollWidth") <= 360
    assert browser.value("getComputedStyle(document.body).backgroundColor") == "rgb(14, 17, 22)"


def test_the_charts_show_the_interval_and_the_default_branchs_history(chromium, tmp_path):
    suite = failed()
    suite.cells[2].interval = (-0.5, 0.25)
    for _ in range(2):
        history.remember(tmp_path, result(passed()))

    def runs():
        folder.write(result(suite), tmp_path / "out", tmp_path)
        chromium.open(tmp_path / "out/report.html")
        return len(chromium.texts("figure:first-child circle"))

    assert runs() == 2
    (tmp_path / "evals/retrieval").mkdir(parents=True)
    (tmp_path / "evals/retrieval/history.jsonl").write_text("damaged\n" + history.line(passed()) * 3)
    assert runs() == 3
    assert chromium.value("['x1', 'x2'].map(x => document.querySelector('.range').getAttribute(x))") == ["0%", "75%"]
