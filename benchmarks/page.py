"""How long report.html takes to write, load and search with 10,000 cases: `python -m benchmarks.page`."""

import gc
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from evalbot.records import Case, Change, Metric, Result, Row, Run, SuiteResult
from evalbot.report.answers import answers
from evalbot.report.page import page
from tests.support.browser import Browser

CASES = 10_000
LOADS = 5
_RANDOM = random.Random(0)
_WORDS = ["".join(_RANDOM.choices("etaoinshrdlu", k=_RANDOM.randint(2, 8))) for _ in range(2_000)]
_SEARCH = "const box = document.getElementById('search'); box.value = '{}'; box.dispatchEvent(new Event('input'))"


def _texts() -> tuple[str, str]:
    """Forty words, of which three are replaced."""
    base = _RANDOM.choices(_WORDS, k=40)
    head = list(base)
    for at in _RANDOM.sample(range(40), 3):
        head[at] = _RANDOM.choice(_WORDS)
    return " ".join(base), " ".join(head)


def _rankings() -> tuple[list[str], list[str]]:
    base = [f"doc-{_RANDOM.randrange(10**5)}" for _ in range(10)]
    return base, _RANDOM.sample(base, 10)


def _suite(outputs: Callable[[], tuple[Any, Any]], details: dict[str, Any] | None) -> SuiteResult:
    """Every answer differs between the sides, and one in ten scores worse."""
    suite = SuiteResult("large", "fail", metrics=[Metric("score")], base=(base := Run()))
    for n in range(CASES):
        suite.cases.append(case := Case(f"case-{n}", " ".join(_RANDOM.choices(_WORDS, k=10)), "yes", f"kind-{n % 8}"))
        for run, output, score in zip((base, suite.head), outputs(), (1.0, float(n % 10 > 0)), strict=True):
            run.rows.append(Row(case.id, output=output, scores={"score": score}, details=details))
        if not n % 10:
            suite.changes.append(Change(case.id, None, {"score": (1.0, 0.0)}, True))
    return suite


def _seconds(browser: Any, step: Callable[..., object], argument: object) -> float:
    start = time.perf_counter()
    step(argument)
    browser.texts("#count")
    return time.perf_counter() - start


def main() -> None:
    gc.set_threshold(200_000, 20, 100)  # as the command does
    print("| Outputs | Page | Writing it | Loading it | First search | Later search |\n|---|---|---|---|---|---|")
    kinds = [("40 words", _texts, None), ("10 ranked ids", _rankings, {"score": {"ranks": [1], "of": 1}})]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        browser, path = Browser(Path(folder, "profile")), Path(folder, "report.html")
        try:
            for name, outputs, details in kinds:
                suite, start = _suite(outputs, details), time.perf_counter()
                size = path.write_bytes(page(Result(verdict="fail", suites=[suite]), [(suite, answers(suite))], {}))
                seconds = [time.perf_counter() - start]
                seconds.append(median(_seconds(browser, browser.open, path) for _ in range(LOADS)))
                seconds += [_seconds(browser, browser.value, f"{{ {_SEARCH.format(word)} }}") for word in _WORDS[:2]]
                print(f"| {name} | {size / 1e6:.1f} MB | {' | '.join(f'{each:.1f} s' for each in seconds)} |")
        finally:
            browser.close()


if __name__ == "__main__":
    main()
