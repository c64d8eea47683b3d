"""Whether made-up pull requests get the same verdict with the proxy off, cold and warm."""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.made_up_apps import Comparison, compare_three_ways, make_up


def compare_all(seeds: range, jobs: int, keep: Path | None) -> Iterator[Comparison]:
    def compare(seed: int) -> Comparison:
        with tempfile.TemporaryDirectory() as scratch:
            return compare_three_ways(make_up(seed), (keep or Path(scratch)) / str(seed))

    pool = ThreadPoolExecutor(jobs)
    try:
        yield from pool.map(compare, seeds)
    finally:
        pool.shutdown(cancel_futures=True)


def kind_of(comparison: Comparison) -> str:
    if comparison.problem:
        return "DISAGREE"
    if comparison.is_same:
        return f"the same: {comparison.off.verdict}"
    if comparison.pair.hides_a_refusal:
        return "allowed: a refusal behind a stock reply, green in none"
    return "allowed: the model changed, and the edit touches no request"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.same_verdict", description=__doc__)
    parser.add_argument("--pairs", type=int, default=300, help="how many seeds to try")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    # More than the cores, since some pairs wait for a slow model.
    parser.add_argument("--jobs", type=int, default=(os.cpu_count() or 1) + 1, help="pairs at a time")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave each project, its logs and results here")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.pairs)
    keep = options.keep and options.keep.resolve()
    if keep and any((keep / str(seed)).exists() for seed in seeds):
        parser.error(f"{keep} already holds one of these seeds")

    began, kinds, calls = time.monotonic(), Counter(), Counter()
    for comparison in compare_all(seeds, min(options.jobs, options.pairs), keep):
        kinds[kind_of(comparison)] += 1
        calls.update(off=comparison.off.calls, cold=comparison.cold.calls, warm=comparison.warm.calls)
        if comparison.problem or keep:
            print(f"{comparison.pair}\n  {comparison}: {comparison.problem or 'as it should be'}", flush=True)
    print(f"{len(seeds)} pairs in {time.monotonic() - began:.0f} s")
    for kind, count in kinds.most_common():
        print(f"{count:5}  {kind}")
    print(f"Model calls: {calls['off']:,} off, {calls['cold']:,} cold, {calls['warm']:,} warm")
    return 1 if kinds["DISAGREE"] else 0


if __name__ == "__main__":
    sys.exit(main())
