"""Installs the tools, then starts itself again without a network to run them."""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks import speed
from benchmarks.speed import report
from benchmarks.speed.install import PEERS, install
from benchmarks.speed.measure import Failed
from benchmarks.speed.rows import Entry, rows
from benchmarks.speed.server import ModelServer
from benchmarks.speed.turns import medians

TOOLS = ["evalbot", "sdk", *PEERS]
OFFLINE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def main() -> int:
    options = _options()
    table = rows(options.scale)
    chosen = {name: [e for e in table[name].entries if e.tool in options.tools] for name in options.rows}
    if not any(chosen.values()):
        raise Failed("None of these tools takes part in these rows.")
    if not options.offline:
        install({entry.tool for entries in chosen.values() for entry in entries})
        os.execvp(OFFLINE[0], [*OFFLINE, sys.executable, "-m", speed.__name__, *sys.argv[1:], "--offline"])

    print(_heading(options, [entry for entries in chosen.values() for entry in entries]), flush=True)
    server, missed = ModelServer(), False
    with tempfile.TemporaryDirectory(prefix="evalbot-speed-") as home:
        for name, entries in chosen.items():
            if entries:
                print(name, file=sys.stderr)
                costs = medians(entries, options.repeats, server, Path(home))
                outcomes = report.outcomes(table[name], costs)
                missed |= any(result == report.MISSED for *_, result in outcomes)
                parts = [f"\n### {table[name].title}", report.figures(costs), report.targets(outcomes)]
                print(*parts, sep="\n\n", flush=True)
    return int(missed)


def _heading(options: argparse.Namespace, entries: list[Entry]) -> str:
    peers = [f"{name} {version}" for name, version in PEERS.items() if any(e.tool == name for e in entries)]
    machine = f"{len(os.sched_getaffinity(0))} cores with Python {platform.python_version()}"
    trial = "" if options.scale == 1 else " This is a trial: the targets are meant for a scale of 1."
    return f"Medians of {options.repeats}, on {machine}. Peers: {', '.join(peers) or 'none'}.{trial}"


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed", description=speed.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    names = list(rows())
    parser.add_argument("--rows", nargs="+", choices=names, default=names, metavar="ROW", help="only these rows")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS, metavar="TOOL", help="any of %(choices)s")
    parser.add_argument("--repeats", type=int, default=5, help="timed runs of each tool in each row (default: 5)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of cases (default: 1)")
    parser.add_argument("--offline", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.repeats < 1 or not 0 < options.scale <= 10:
        parser.error("--repeats must be at least 1, and --scale above 0 and at most 10")
    return options


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failed, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
