"""The same work in each tool's own terms. Each function fills a folder, and says how to run it and read its results."""

import csv
import json
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed import install

AT_ONCE = 32
MODEL = "claude-haiku-5-5"
RUBRIC = "The answer is polite"
WORD = "refund"
SCRIPTS = Path(__file__).parent / "scripts"
GIT = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "gc.auto=0"]


@dataclass(frozen=True)
class Work:
    cases: int
    judged: bool = False
    cached: bool = False

    @property
    def scorers(self) -> int:
        return 1 if self.judged else 2

    def texts(self) -> Iterator[tuple[str, str]]:
        """Each case's id and input. No two are alike, so that no tool can save a call."""
        return ((f"c{n}", f"Thank you. The {WORD} for order {n} takes five days.") for n in range(self.cases))


@dataclass(frozen=True)
class Job:
    command: Sequence[str | Path]
    passes: Callable[[], Iterable[int]] = tuple
    """For each case in the results file, how many scorers it passed."""


def evalbot_run(folder: Path, work: Work) -> Job:
    return _evalbot(folder, work, ["run"], ["head"])


def evalbot_compare(folder: Path, work: Work) -> Job:
    return _evalbot(folder, work, ["compare", "--base", "HEAD~1"], ["base", "head"])


def _evalbot(folder: Path, work: Work, arguments: list[str], sides: list[str]) -> Job:
    suite = folder / "evals/speed"
    suite.mkdir(parents=True)
    _write_cases(suite, work)
    settings = {
        "target": {"python": "app.py:answer"},
        "concurrency": AT_ONCE,
        "scorers": ["equals", {"contains": WORD}],
    }
    if work.judged:
        settings |= {"scorers": [{"rubric": RUBRIC}], "judge": {"model": MODEL}}
    (suite / "suite.yaml").write_text(json.dumps(settings))
    env = {"PATH": install.PATH}
    subprocess.run([*GIT, "init", "--quiet", "--initial-branch=main"], cwd=folder, env=env, check=True)
    for name in ("text", "question"):
        (folder / "app.py").write_text(f"def answer({name}):\n    return {name}\n")
        for step in (["add", "."], ["commit", "--quiet", "--message", name]):
            subprocess.run([*GIT, *step], cwd=folder, env=env, check=True)

    def passes() -> Iterator[int]:
        best = 5 if work.judged else 1
        with (folder / "out/results.csv").open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                yield min(
                    sum(float(score or 0) == best for column, score in row.items() if column.startswith(f"{side}:"))
                    for side in sides
                )

    return Job([install.program("evalbot", "evalbot"), *arguments, "--out", "out"], passes)


def sdk(folder: Path, work: Work) -> Job:
    def passes() -> Iterator[int]:
        return (ruling["pass"] for ruling in json.loads((folder / "out/results.json").read_text()))

    return Job(_script("evalbot", "on_sdk.py", folder, work), passes)


def pydantic_evals(folder: Path, work: Work) -> Job:
    def passes() -> Iterator[int]:
        for case in json.loads((folder / "out/results.json").read_text())["cases"]:
            yield sum(assertion["value"] for assertion in case["assertions"].values())

    return Job(_script("pydantic-evals", "on_pydantic_evals.py", folder, work), passes)


def inspect(folder: Path, work: Work) -> Job:
    def passes() -> list[int]:
        # Only Inspect AI's own environment can be relied on to unpack its log.
        command = [install.program("inspect"), SCRIPTS / "read_inspect.py", *folder.glob("out/*.eval")]
        env = {"HOME": str(folder)}
        return json.loads(subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE).stdout)

    return Job(_script("inspect", "on_inspect.py", folder, work), passes)


def promptfoo(folder: Path, work: Work) -> Job:
    each = {"assert": [{"type": "equals", "value": "{{expected}}"}, {"type": "contains", "value": WORD}]}
    if work.judged:
        judge = {"id": f"anthropic:messages:{MODEL}", "label": "judge"}
        each = {"assert": [{"type": "llm-rubric", "value": RUBRIC}], "options": {"provider": judge}}
    config = {
        "prompts": ["{{input}}"],
        "providers": [{"id": "echo", "label": "echo"}],
        "defaultTest": each,
        "tests": [{"description": name, "vars": {"input": text, "expected": text}} for name, text in work.texts()],
    }
    (folder / "config.json").write_text(json.dumps(config))

    def passes() -> Iterator[int]:
        for case in json.loads((folder / "out/results.json").read_text())["results"]["results"]:
            yield sum(part["pass"] for part in case["gradingResult"]["componentResults"])

    options = ["--no-table", "--no-progress-bar", "--no-share", "--no-write", "--max-concurrency", str(AT_ONCE)]
    return Job([str(install.promptfoo()), "eval", "-c", "config.json", "-o", "out/results.json", *options], passes)


def evalbot_help(folder: Path, work: Work) -> Job:
    return Job([install.program("evalbot", "evalbot"), "--help"])


def pydantic_evals_import(folder: Path, work: Work) -> Job:
    return Job([install.program("pydantic-evals"), "-c", "import pydantic_evals"])


def _script(tool: str, name: str, folder: Path, work: Work) -> list[str | Path]:
    _write_cases(folder, work)
    settings = {"judged": work.judged, "at_once": AT_ONCE, "model": MODEL, "rubric": RUBRIC, "word": WORD}
    return [install.program(tool), SCRIPTS / name, json.dumps(settings)]


def _write_cases(folder: Path, work: Work) -> None:
    with (folder / "cases.jsonl").open("w") as file:
        file.writelines(json.dumps({"id": name, "input": text, "expected": text}) + "\n" for name, text in work.texts())
