"""How often blame names the planted cause, among 16 hunks in 6 files of a project with 200 cases.

python benchmarks/blame.py [TRIALS]              the gate and the search, with the app in this process
python benchmarks/blame.py TRIALS --for-real     `evalbot compare --blame` on git repositories
"""

import asyncio
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from random import Random

from evalbot.errors import Unmeasured
from evalbot.gate.comparison import Comparison
from evalbot.gate.evidence import Evidence
from evalbot.gate.reruns import RerunLimits
from evalbot.gate.rules import Gate
from evalbot.pipeline.blame.probes import WorseCase, probes_of
from evalbot.pipeline.blame.search import search
from evalbot.pipeline.blame.trials import Hunks, Trials
from evalbot.records import Case, Metric, Row, Run, Variant

HUNKS, FILES, CASES, BROKEN = 16, 6, 200, 4
# By name: how many hunks each cause has, and how many harmless hunks crash without another.
CHANGES = {"One hunk": ([1], 0), "Two that harm only together": ([2], 0), "Two separate causes": ([1, 1], 0)}
CHANGES["One hunk, beside three that do not run alone"] = ([1], 3)
# By name: the chances to pass of a reliable case, of a flaky one and of a broken one. A fifth of the cases are flaky.
SYSTEMS = {"Steady": (1.0, 1.0, 0.0), "Noisy": (0.95, 0.6, 0.1)}


@dataclass
class World:
    causes: list[list[int]]
    needs: list[list[int]]
    """Pairs of hunks, of which the first crashes without the second."""
    chances: tuple[float, float, float]

    @classmethod
    def drawn(cls, rng: Random, sizes: list[int], needy: int, chances: tuple[float, float, float]) -> "World":
        order = rng.sample(range(HUNKS), HUNKS)
        causes = [[order.pop() for _ in range(size)] for size in sizes]
        return cls(causes, [[order.pop(), order.pop()] for _ in range(needy)], chances)

    def rows(self, rng: Random, applied: Hunks, cases: list[str]) -> list[Row]:
        def chance(case: int) -> float:
            broken = case // BROKEN < len(self.causes) and applied.issuperset(self.causes[case // BROKEN])
            return self.chances[2 if broken else int(case >= CASES * 0.8)]

        return [Row(case, scores={"equals": float(rng.random() < chance(int(case)))}) for case in cases]


Outcome = tuple[set[int], int] | None
"""The hunks that were named, and the answers that this took. None if the gate was not red."""


def simulated(rng: Random, world: World) -> Outcome:
    ids, whole = [str(case) for case in range(CASES)], frozenset(range(HUNKS))
    cases = [Case(case, category=str(int(case) % 4)) for case in ids]
    head, base = (Run(rows=world.rows(rng, side, ids)) for side in (whole, frozenset()))
    comparison = Comparison(
        Evidence(cases, [Metric("equals")], [Variant()], head, base), Gate(), None, RerunLimits(True)
    )
    while wanted := comparison.reruns.round:
        new, old = ([case for case, _ in side] for side in wanted.listed())
        comparison.reruns.add(world.rows(rng, whole, new), world.rows(rng, frozenset(), old))
    judgement = comparison.judgement()
    if judgement.verdict != "fail":
        return None

    async def ask(applied: Hunks, wanted: Mapping[WorseCase, int]) -> list[Row] | None:
        crashes = any(user in applied and used not in applied for user, used in world.needs)
        return None if crashes else world.rows(rng, applied, [w.case for w in Counter(wanted).elements()])

    async def named() -> set[int]:
        hunks: set[int] = set()
        try:
            async for found in search(trials, HUNKS, probes_of(judgement, judgement.findings[0].cases)):
                hunks |= found.hunks
        except Unmeasured:
            pass
        return hunks

    trials = Trials(ask, 2 * CASES - 1)
    return asyncio.run(named()), trials.calls


APP = """
import json, os, random, {modules}
WORLD = json.loads({world!r})
ON = {{n for n in range({hunks}) if getattr(globals()[f"part{{n % {files}}}"], f"HUNK{{n}}")}}
assert not any(user in ON and used not in ON for user, used in WORLD["needs"])

def answer(case):
    if "revision" in os.environ["EVALBOT_CHECKOUT"]:
        with open({log!r}, "a") as log:
            log.write(".")
    cause = WORLD["causes"][case // {broken} :][:1]
    broken = bool(cause) and ON.issuperset(cause[0])
    return "right" if random.random() < WORLD["chances"][2 if broken else case >= {flaky}] else "wrong"
"""


def for_real(_: Random, world: World) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        root, log = Path(folder, "project"), Path(folder, "calls")
        (root / "evals/qa").mkdir(parents=True)
        log.touch()

        def write_parts(on: bool) -> None:
            for file in range(FILES):
                (root / f"part{file}.py").write_text("".join(f"HUNK{n} = {on}\n\n" for n in range(file, HUNKS, FILES)))

        modules = ", ".join(f"part{file}" for file in range(FILES))
        sizes = {"hunks": HUNKS, "files": FILES, "broken": BROKEN, "flaky": CASES * 0.8}
        (root / "app.py").write_text(APP.format(modules=modules, world=json.dumps(vars(world)), log=str(log), **sizes))
        (root / "evals/qa/suite.yaml").write_text("target: {python: app.py:answer}\nscorers: [equals]\n")
        cases = ({"id": f"c{n}", "input": n, "expected": "right", "category": f"k{n % 4}"} for n in range(CASES))
        (root / "evals/qa/cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
        write_parts(False)
        commit = "git init -q && git add -A && git -c user.name=x -c user.email=x@example.com commit -qm base"
        subprocess.run(commit, shell=True, cwd=root, check=True)
        write_parts(True)
        command = [sys.executable, "-m", "evalbot", "compare", "--base", "HEAD", "--blame", "--out", folder]
        if subprocess.run(command, cwd=root, capture_output=True, check=False).returncode != 1:
            return None
        findings = json.loads(Path(folder, "result.json").read_text())["suites"][0]["findings"]
        causes = [cause for finding in findings for cause in finding["causes"]]
        return {int(c["file"][4]) + FILES * (c["start"] // 2) for c in causes}, len(log.read_text())


def main(trials: int, real: bool) -> None:
    print("| System | Cause | Red | Right | Wrong | Answers, mean | Most |\n|---|---|--:|--:|--:|--:|--:|")
    for system, chances in SYSTEMS.items():
        for change, (sizes, needy) in CHANGES.items():
            rng, right, wrong, calls = Random(system + change), 0, 0, []
            for _ in range(trials):
                world = World.drawn(rng, sizes, needy, chances)
                if outcome := (for_real if real else simulated)(rng, world):
                    planted = {hunk for cause in world.causes for hunk in cause}
                    right, wrong = right + (outcome[0] == planted), wrong + bool(outcome[0] - planted)
                    calls.append(outcome[1])
            red = max(len(calls), 1)
            shares = f"{len(calls)} | {right / red:.1%} | {wrong / red:.1%}"
            print(f"| {system} | {change} | {shares} | {sum(calls) / red:.0f} | {max(calls, default=0)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300, "--for-real" in sys.argv)
