"""Times the whole `evalbot audit` of a large suite with no judge.

python benchmarks/audit.py [--cases 10000] [--runs 3]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import median

SUITE = """\
target: {command: "false"}
scorers:
  - contains
  - {type: contains, name: no_excuses, value: [sorry, as an AI], negate: true, ignore_case: true}
  - {type: f1, against: good_output, pass_at: 0.6}
"""
TOPICS = [
    ("How long is the warranty on the {thing} in {place}?", "In {place}, the {thing} is covered for {fact}.", "months"),
    ("What does it cost to ship a {thing} to {place}?", "Shipping a {thing} to {place} costs {fact}.", "euros"),
    ("My {thing} broke in {place}. When is it repaired?", "Our {place} workshop mends a {thing} in {fact}.", "days"),
    ("Can I return a {thing} that I bought in {place}?", "Yes. {place} takes a {thing} back for {fact}.", "weeks"),
    ("How many of the {thing} has {place} in stock?", "The {place} store has {fact} of the {thing}.", "boxes"),
]
GOODS = ["kettle", "router", "bicycle", "printer", "heater", "camera", "drill", "monitor", "blender", "scanner"]
PLACES = ["Lyon", "Porto", "Leeds", "Graz", "Turin", "Ghent", "Malmo", "Brno", "Cork", "Split", "Bergen", "Basel"]
OPENERS = ["", "", "Hello. ", "Quick question. ", "I could not find this on your site. "]
CLOSERS = ["", " Keep your receipt.", " You can follow it in your account.", " Business customers should call us."]


def case(number: int, random: Random) -> dict[str, object]:
    question, answer, unit = random.choice(TOPICS)
    brand = "".join(random.choice("bdklmnrstv") + random.choice("aeiou") for _ in range(3)).title()
    names, amount = {"thing": f"{brand} {random.choice(GOODS)}", "place": random.choice(PLACES)}, random.randint(2, 90)
    return {
        "id": f"case-{number}",
        "input": random.choice(OPENERS) + question.format(**names),
        "expected": f"{amount} {unit}",
        "good_output": answer.format(fact=f"{amount} {unit}", **names) + random.choice(CLOSERS),
        "bad_outputs": [
            {"output": answer.format(fact=f"{amount + 1} {unit}", **names), "fails": "contains"},
            "Sorry, I do not know.",
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=3)
    options, random, seconds = parser.parse_args(), Random(0), []
    with tempfile.TemporaryDirectory() as root:
        folder = Path(root, "evals", "shop")
        folder.mkdir(parents=True)
        (folder / "suite.yaml").write_text(SUITE)
        (folder / "cases.jsonl").write_text("".join(json.dumps(case(n, random)) + "\n" for n in range(options.cases)))
        for _ in range(options.runs):
            began = time.perf_counter()
            command = [sys.executable, "-m", "evalbot", "audit", "--no-judge", "--out", "audit"]
            done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
            seconds.append(time.perf_counter() - began)
            if done.returncode > 1 or not done.stdout:
                sys.exit(done.stdout + done.stderr)
    print(*done.stdout.split("\n\n")[:2], sep="\n")
    print(f"{options.cases:,} cases: median {median(seconds):.1f} s, slowest {max(seconds):.1f} s of {options.runs}")


if __name__ == "__main__":
    main()
