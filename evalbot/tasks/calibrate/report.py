"""A calibration for a terminal, and as the file that `--out` writes."""

from collections.abc import Iterator
from pathlib import Path

from pydantic_core import to_json

from evalbot.errors import counted
from evalbot.files.stored import write_bytes
from evalbot.report.escape import clip, line
from evalbot.report.numbers import score
from evalbot.report.plain import IN_OUT, aligned, findings, label, more, paragraphs
from evalbot.report.summary import ICONS
from evalbot.tasks.calibrate.agreement import STATISTICS, Confusion
from evalbot.tasks.calibrate.calibration import Calibration, Pair

FILE, ITEMS_FILE = "calibration.json", "calibration.jsonl"
_ROWS, _MATRICES, _WORST, _CHARS = 40, 8, 10, 420


def write(calibration: Calibration, folder: Path) -> None:
    write_bytes(folder / FILE, to_json(calibration, indent=1, exclude={"items"}) + b"\n")
    if calibration.items:
        write_bytes(folder / ITEMS_FILE, b"".join(to_json(item) + b"\n" for item in calibration.items))
    else:
        (folder / ITEMS_FILE).unlink(missing_ok=True)


def text(calibration: Calibration) -> str:
    return paragraphs(_blocks(calibration))


def _blocks(calibration: Calibration) -> Iterator[Iterator[str]]:
    yield _top(calibration)
    if calibration.verdict != "error":
        yield _table(calibration)
        for name, result in list(calibration.dimensions.items())[:_MATRICES]:
            if result.confusion:
                yield _matrix(name, result.confusion)
        yield more(len(calibration.dimensions) - _MATRICES, "dimension", IN_OUT)
        yield _worst(calibration.disagreements)


def _top(calibration: Calibration) -> Iterator[str]:
    n = calibration.overall.statistics.n
    size = "not measured" if calibration.verdict == "error" else counted(n, "label")
    yield f"{ICONS[calibration.verdict]} {line(calibration.name)}: {size}"
    yield from findings(calibration.findings, _CHARS)
    yield from map(line, calibration.notes)


def _table(calibration: Calibration) -> Iterator[str]:
    results = list(calibration.dimensions.items())
    shown = [("overall", calibration.overall), *results[:_ROWS]] if len(results) != 1 else results
    rows = [
        [label(name), f"{result.statistics.n:,}", *(score(getattr(result.statistics, key), 4) for key in STATISTICS)]
        for name, result in shown
    ]
    yield from aligned([["", "n", *STATISTICS], *rows])


def _matrix(name: str, confusion: Confusion) -> Iterator[str]:
    grades = [f"{grade:g}" for grade in confusion.grades]
    rows = [[grade, *map(str, counts)] for grade, counts in zip(grades, confusion.counts, strict=True)]
    grid = [["", *grades], *rows]
    width = max(len(cell) for row in grid for cell in row)
    yield f"{label(name)}: labels down, scores across"
    yield from ("".join(cell.rjust(width + 2) for cell in row) for row in grid)


def _worst(pairs: list[Pair]) -> Iterator[str]:
    if pairs:
        yield "Worst disagreements"
    for pair in pairs[:_WORST]:
        times = f", {pair.count:,} times" if pair.count > 1 else ""
        yield f"- {label(pair.case)}, {label(pair.dimension)}: labelled {pair.label:g}, scored {pair.score:g}{times}"
        if pair.explanation:
            yield f"    {line(clip(pair.explanation, _CHARS))}"
    yield from more(len(pairs) - _WORST, "disagreement", IN_OUT)
