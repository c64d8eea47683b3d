"""What a month on GitHub costs in calls to the model: python -m benchmarks.month [--seeds N...] [--months 1] [--urllib]

It plays the workflow that `init` writes, through the action's entry point, against the tests' fake GitHub. The model
and the mix of pushes are those of `benchmarks/proxy.py`. So is the app, but for its client: that writes to a socket, so
its calls have no label, as a server's have none. A run is one answer to every case, without the cache.
"""

import argparse
import hashlib
import json
import random
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from typing import Any

import pytest
import yaml

from benchmarks.proxy import APP, EACH
from evalbot.store import recorded_run
from tests.github.default_branch import DefaultBranch
from tests.support.agents import CATEGORIES, agent, model
from tests.support.events import merge_checkout, pull_request_event
from tests.support.fake_github import FakeGitHub
from tests.support.fake_provider import FakeProvider, fake_provider
from tests.support.history import stored
from tests.support.in_process import stay_in_process
from tests.support.project import Project
from tests.support.workflow import Workflow

JOBS = yaml.safe_load((Path(__file__).parents[1] / "templates/init/workflow.yml").read_text())["jobs"]
CALLS_IN_A_RUN = len(CATEGORIES) * EACH * 2
DAYS = 30
PULLS = [
    *[["no request"] * 3] * 6,
    ["no request"] * 2,
    *[["a quarter", "harmful", "a quarter"]] * 4,
    ["a quarter"] * 2,
    *[["all"] * 2] * 3,
]
"""The pushes of each pull request, which is then merged. A harmful one touches a quarter of the cases, and breaks 3."""
CLIENT = r"""
    import json, os, socket
    def ask(text, system):  # without urllib, whose import would be much of the benchmark's time
        address, path = os.environ["OPENAI_BASE_URL"].removeprefix("http://").split("/", 1)
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        body = json.dumps({"model": "gpt-4o", "messages": messages, "max_tokens": 100})
        head = f"POST /{path}/chat/completions HTTP/1.0\r\nhost: {address}\r\ncontent-length: {len(body)}\r\n"
        head += f"authorization: Bearer {os.environ['OPENAI_API_KEY']}\r\ncontent-type: application/json\r\n"
        with socket.socket() as server:
            server.connect((address.split(":")[0], int(address.split(":")[1])))
            server.sendall(f"{head}\r\n{body}".encode())
            reply = server.makefile("rb").read()
        return json.loads(reply.partition(b"\r\n\r\n")[2])["choices"][0]["message"]["content"]
"""


@dataclass
class Entry:
    key: str
    files: dict[str, bytes]
    used: datetime


class ActionsCache:
    """GitHub's: a job reads its own ref's entries and then the default branch's, and writes only its own."""

    def __init__(self) -> None:
        self._by_ref: defaultdict[str, list[Entry]] = defaultdict(list)

    def restore(self, step: dict[str, str], ref: str, workspace: Path, now: datetime) -> str:
        """Returns the key that matched. An entry is gone after 7 idle days."""
        for scope in (ref, "main"):
            for prefix in (step["key"], *step.get("restore-keys", "").split()):
                for entry in reversed(self._by_ref[scope]):
                    if entry.key.startswith(prefix) and now - entry.used <= timedelta(days=7):
                        entry.used = now
                        Project(workspace).write(entry.files)
                        return entry.key
        return ""

    def save(self, step: dict[str, str], ref: str, workspace: Path, now: datetime, matched: str) -> None:
        """As the workflow's step does, only if the files changed."""
        files = {str(path.relative_to(workspace)): path.read_bytes() for path in sorted(workspace.glob(step["path"]))}
        content = hashlib.sha256(b"".join(files.values())).hexdigest()
        if files and not matched.endswith(content):
            key = step["key"].replace(f"${{{{ hashFiles('{step['path']}') }}}}", content)
            self._by_ref[ref].append(Entry(key, files, now))


@dataclass
class Bill:
    runs: Counter[str] = field(default_factory=Counter)
    """By kind of job."""
    wrong: list[str] = field(default_factory=list)
    """The harmful pushes that were not red, and the other jobs that were."""
    history: int = 0
    """The runs that are recorded at the month's end."""


class Team:
    """It starts with a committed baseline, a cold cache and no history."""

    def __init__(self, github: FakeGitHub, provider: FakeProvider, folder: Path, seed: int, urllib: bool) -> None:
        self.now = datetime(2026, 1, 1, tzinfo=UTC)
        self._github, self._provider, self._project = github, provider, github.project
        self._workflow = Workflow(github, folder)
        self._main = DefaultBranch(self._workflow)
        self._cache = ActionsCache()
        self._rng = random.Random(seed)
        self._bill = Bill()
        client = {} if urllib else {"client.py": CLIENT}
        self._project.commit(agent(code=APP, each=EACH) | client | {"prompts/all": ""})
        assert self._project.evalbot("baseline", **provider.env).code == 0
        self._project.commit()

    def month(self) -> Bill:
        """A pull request every other day, and the scheduled job every night."""
        self._bill = Bill()
        pulls = self._rng.sample(PULLS, len(PULLS))
        for day in range(DAYS):
            self.now += timedelta(hours=12)
            if day % 2 == 0:
                self._pull_request(pulls.pop())
            self.now += timedelta(hours=12)
            facts = {"GITHUB_EVENT_NAME": "schedule", "GITHUB_SHA": self._project.git("rev-parse", "main")}
            self._job("scheduled", "night", "main", self._main.checkout(), {"schedule": "17 3 * * *"}, facts)
        self._bill.history = len(stored(self._project)["runs"])
        return self._bill

    def _pull_request(self, pushes: list[str]) -> None:
        project, github = self._project, self._github
        branch, category = f"topic-{len(github.pulls)}", self._rng.choice(CATEGORIES)
        base = project.git("rev-parse", "main")
        project.git("branch", branch)
        number = github.open_pull(branch)["number"]
        for kind in pushes:
            path = {"no request": "README", "all": "prompts/all"}.get(kind, f"prompts/{category}")
            text = f"Wording {self._rng.random()}. " + "Skip 0. Skip 1. Skip 2." * (kind == "harmful")
            head = self._main.commit(branch, {path: text})
            workspace = merge_checkout(project, self._workflow.new_folder(), number, branch, origin=github.clone_url)
            event = pull_request_event(github.repository, number, head, base, head_ref=branch)
            self._job("eval", f"push: {kind}", branch, workspace.root, event, {})
        merge = github.merge_pull(number)
        event = {"ref": "refs/heads/main", "before": base, "after": merge, "repository": {"default_branch": "main"}}
        facts = {"GITHUB_EVENT_NAME": "push", "GITHUB_SHA": merge}
        self._job("baseline", f"merge: {pushes[-1]}", "main", self._main.checkout(), event, facts)

    def _job(self, name: str, kind: str, ref: str, workspace: Path, event: dict[str, Any], env: dict[str, str]) -> None:
        base = event.get("pull_request", {}).get("base", {}).get("sha", "")
        job = json.loads(json.dumps(JOBS[name]).replace("${{ github.event.pull_request.base.sha }}", base))
        steps = {step["uses"].partition("@")[0]: step["with"] for step in job["steps"]}
        writes = [scope for scope, level in job["permissions"].items() if level == "write"]
        env |= {f"INPUT_{key.upper()}": str(value).lower() for key, value in steps["OWNER/evalbot"].items()}
        env |= {"INPUT_GITHUB-TOKEN": self._github.issue_token(writes=writes), "GITHUB_REF": f"refs/heads/{ref}"}

        matched = self._cache.restore(steps["actions/cache/restore"], ref, workspace, self.now)
        self._provider.served.clear()
        step = self._workflow.run(workspace, event, **env, **self._provider.env)
        self._cache.save(steps["actions/cache/save"], ref, workspace, self.now, matched)

        self._bill.runs[kind] += len(self._provider.served) / CALLS_IN_A_RUN
        if step.code != (kind == "push: harmful"):
            self._bill.wrong.append(f"{kind} on {self.now:%b %d} exited with {step.code}")
        shutil.rmtree(workspace)


def play(seed: int, months: int, urllib: bool) -> Iterator[Bill]:
    """The seed sets the order of the pull requests. The model's noise also depends on the order of its calls."""
    random.seed(seed)
    with (
        tempfile.TemporaryDirectory() as scratch,
        pytest.MonkeyPatch.context() as patch,
        fake_provider(model) as provider,
        FakeGitHub(Project(Path(scratch, "project"))) as github,
    ):
        stay_in_process(patch)
        team = Team(github, provider, Path(scratch), seed, urllib)
        patch.setattr(recorded_run, "datetime", SimpleNamespace(now=lambda _: team.now))
        for _ in range(months):
            yield team.month()


def summary(bills: list[Bill]) -> str:
    kinds = sorted({kind for bill in bills for kind in bill.runs})
    parts = ", ".join(f"{kind} {fmean(bill.runs[kind] for bill in bills):.1f}" for kind in kinds)
    wrong = "; ".join(each for bill in bills for each in bill.wrong) or "only the harmful pushes were red"
    total, history = fmean(bill.runs.total() for bill in bills), fmean(bill.history for bill in bills)
    return f"{total:.1f} runs ({parts}), {history:g} in the history; {wrong}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10), help="one for each team")
    parser.add_argument("--months", type=int, default=1, help="how many each team plays in a row")
    parser.add_argument("--urllib", action="store_true", help="keep the app's own client, whose calls have labels")
    options = parser.parse_args()
    by_month = defaultdict(list)
    for seed in options.seeds:
        for month, bill in enumerate(play(seed, options.months, options.urllib), 1):
            by_month[month].append(bill)
            print(f"seed {seed}, month {month}: {summary([bill])}", flush=True)
    for month, bills in by_month.items():
        print(f"mean of month {month}: {summary(bills)}")


if __name__ == "__main__":
    main()
