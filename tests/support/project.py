"""A user's project: a real git repository, and the real command line run inside it."""

import copy
import itertools
import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from tests.support.preloaded import can_fork, run_forked

EXAMPLES = Path(__file__).parents[2] / "examples"
EVALBOT = _PLAIN = [sys.executable, "-I", "-m", "evalbot"]
run_main = run_forked
"""Runs `evalbot.cli.main`. The marker `in_process` replaces it."""


def clean_environment(**extra):
    """This process's environment, less whatever would make a test depend on where it runs."""
    foreign = ("GITHUB_", "GIT_", "INPUT_", "EVALBOT_", "ANTHROPIC_", "OPENAI_", "VIRTUAL_ENV", "RUNNER_")
    env = {key: value for key, value in os.environ.items() if not key.startswith(foreign)}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.com"}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    return env | {"GIT_CONFIG_GLOBAL": os.devnull, "COLUMNS": "200"} | extra


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str
    out: Path

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def result(self):
        return json.loads((self.out / "result.json").read_text())

    @property
    def comment(self):
        return (self.out / "comment.md").read_text()

    @property
    def suite(self):
        return self.result["suites"][0]

    @property
    def findings(self):
        return self.suite["findings"]

    def cell(self, metric, variant=None, category=None):
        key = (metric, variant, category)
        [cell] = [c for c in self.suite["cells"] if (c["metric"], c["variant"], c["category"]) == key]
        return cell


class Project:
    def __init__(self, root):
        self.root = root
        self._calls = itertools.count(1)
        self._outs = root.parent
        root.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def at(self, folder):
        """The project, with its commands run in another folder."""
        other = copy.copy(self)
        other.root = self.root / folder
        return other

    def write(self, files):
        """Write text (dedented) or bytes; a list becomes JSON Lines, a dict JSON, and None deletes."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            elif isinstance(content, bytes):
                path.write_bytes(content)
            elif isinstance(content, list):
                path.write_text("".join(json.dumps(row) + "\n" for row in content))
            elif isinstance(content, dict):
                path.write_text(json.dumps(content, indent=1))
            else:
                path.write_text(textwrap.dedent(content).lstrip("\n"))
        return self

    def copy_example(self, name):
        ignored = shutil.ignore_patterns("__pycache__", ".evalbot")
        shutil.copytree(EXAMPLES / name, self.root, dirs_exist_ok=True, ignore=ignored)
        return self

    def start_from_example(self, name):
        """With the example on the default branch, and a new branch checked out."""
        self.copy_example(name).commit()
        self.branch()
        return self

    def git(self, *args):
        command = ["git", "-c", "maintenance.auto=false", *args]
        done = subprocess.run(command, cwd=self.root, env=clean_environment(), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def branch(self, files=None, name="change"):
        """Commit `files` on a new branch, as a pull request would."""
        self.git("checkout", "-q", "-b", name)
        return self.commit(files)

    def evalbot(self, *args, **env):
        """Run a command. One that writes a result is given a fresh `--out` folder."""
        out = self._outs / f"out-{self.root.name}-{next(self._calls)}"
        flags = ["--out", str(out)] if args[0] in ("run", "compare", "diff", "demo") else []
        code, stdout, stderr = _run([*map(str, args), *flags], self.root, clean_environment(**env))
        assert 'evalbot/cli/__init__.py", line' not in stderr, stderr
        return Outcome(code, stdout, stderr, out)


def _run(args, cwd, env):
    """The exit code and the output. A test may have put another command in `EVALBOT`."""
    if EVALBOT is not _PLAIN or not can_fork(env):
        done = subprocess.run(
            [*EVALBOT, *args], cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
        )
        return done.returncode, done.stdout, done.stderr
    with NamedTemporaryFile("r") as stdout, NamedTemporaryFile("r") as stderr:
        return run_main(args, cwd, env, stdout.name, stderr.name), stdout.read(), stderr.read()
