"""Finds the command that runs a repository's evals: in its workflows, else by its scripts and its tools' files."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from evalbot.tasks.init import toolchain, tools
from evalbot.tasks.init.graders import EVAL
from evalbot.tasks.init.jobs import Job, jobs, step
from evalbot.tasks.init.project import Project, mapping
from evalbot.tasks.init.scripts import followed
from evalbot.tasks.init.shell import ShellLine, after_cd

MODEL_KEY = re.compile(r"\w*(ANTHROPIC|OPENAI|AZURE|GEMINI|GOOGLE|OPENROUTER|MISTRAL|GROQ|COHERE|LLM)\w*_KEY\w*")
_VERB = re.compile("evaluate", re.IGNORECASE)
"""Steps also evaluate alerts and policies, so in a step's name this word alone does not show evals."""
_DEEPEST = 6
_PACKAGES = {tools.PYTEST: "pytest", tools.INSPECT: "inspect-ai", tools.DEEPEVAL: "deepeval"}


@dataclass(frozen=True)
class FoundEvals:
    job: Job
    index: int
    """Of the step that has the command."""
    before: list[ShellLine]
    """What that step runs first."""
    use: tools.ToolCommand
    named: bool
    """Whether anything calls it an eval. If not, these are tests that have a model's key."""

    @property
    def has_key(self) -> bool:
        return any(map(MODEL_KEY.fullmatch, self.use.line.env))


def in_workflows(project: Project) -> list[FoundEvals]:
    """The likeliest first: a job that has a model's key, runs on pull requests, and uses a known tool."""
    found = [each for job in jobs(project) for each in _in_job(project, job) if each.named or each.has_key]
    return sorted(
        found,
        key=lambda f: (
            not f.named,
            not f.has_key,
            not f.job.on_pull_requests,
            not f.use.names_evals,
            f.use.tool is tools.SCRIPT,
        ),
    )


def by_convention(project: Project) -> FoundEvals | None:
    """As if a workflow installed the project in the usual way, and ran the first of the usual commands."""
    for command in _usual_commands(project):
        last = step(project, {"run": command}, {})
        for found in _in_job(project, Job("", [last])):
            steps = [step(project, keys, {}) for keys in _usual_steps(project, found.use)]
            return replace(found, job=Job("", [*steps, last]), index=len(steps), named=True)
    return None


def unwrapped(project: Project) -> list[str]:
    """Notes on the tools that are here, but whose command line only the user knows."""
    tasks = [name for name in project.named(r".*\.ya?ml") if "\ndoc_to_text:" in project.text(name)]
    found = {"pydantic-evals": _importing(project, "pydantic_evals"), "lm-evaluation-harness": tasks}
    return [
        f"{files[0]} is for {tool}, but nothing says how it is run. To gate it, write a suite with "
        "`target: {results: FILE, command: LINE}`."
        for tool, files in found.items()
        if files
    ]


def _in_job(project: Project, job: Job) -> list[FoundEvals]:
    found = []
    for index, each in enumerate(job.steps):
        for before, use, through in _uses(project, each.lines, 0):
            names = f"{job.file} {job.name} {job.keys.get('name')} {each.keys.get('name')} {through}"
            found.append(FoundEvals(job, index, before, use, use.names_evals or bool(EVAL.search(names))))
    with_tool = {each.index for each in found}
    for index, each in enumerate(job.steps if not any(other.named for other in found) else ()):
        name = str(each.keys.get("name") or each.keys.get("run"))
        if job.name and index not in with_tool and _says_evals(name):
            for before, use, _ in _own_runner(each.lines):
                guess = FoundEvals(job, index, before, use, True)
                if guess.has_key or EVAL.search(f"{_VERB.sub('', name)} {' '.join(use.call)}"):
                    found.append(guess)
    return found


def _says_evals(name: str) -> bool:
    return bool(EVAL.search(name)) and not tools.ABOUT_RESULTS.search(name.lower())


def _own_runner(lines: Sequence[ShellLine]) -> list[tuple[list[ShellLine], tools.ToolCommand, str]]:
    if not (use := tools.own_runner(lines)):
        return []
    return [(list(takewhile(lambda line: line.commands[0] != use.line.commands[0], lines)), use, "")]


def _uses(
    project: Project, lines: Sequence[ShellLine], depth: int
) -> Iterator[tuple[list[ShellLine], tools.ToolCommand, str]]:
    """Each use of a tool, with the lines that prepare it and the commands that lead to it."""
    before: list[ShellLine] = []
    for line in lines:
        folder = line.folder
        found: list[tuple[list[ShellLine], tools.ToolCommand, str]] = []
        for words in line.commands:
            folder = after_cd(folder, words) or folder
            alone = replace(line, folder=folder).running(*words)
            script = followed(project, alone) if depth < _DEEPEST else []
            inner = list(_uses(project, script, depth + 1)) or (_own_runner(script) if _says_evals(alone.text) else [])
            found += [([*before, *first], use, f"{alone.text} {through}") for first, use, through in inner]
            if not inner and (use := tools.use_in(alone)):
                found.append((list(before), use, ""))
        yield from found
        before += [] if found else [line]


def _usual_test_commands(project: Project) -> Iterator[str]:
    """The commands for evals that are written as Python tests."""
    tests = project.named(tools.PYTEST.files)
    if files := [name for name in _importing(project, "deepeval") if name in tests]:
        yield f"deepeval test run {shlex.quote(posixpath.commonpath(files) or '.')}"  # it takes one file or folder
    settings = "\n".join(map(project.text, ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")))
    for marker, meaning in re.findall(r"""(?:^[ \t]+|["']|= *)(\w+): ([^"'\n]*)""", settings, re.MULTILINE):
        used = any(f"mark.{marker}" in project.text(name) for name in tests)
        if used and (marker == "llm" or EVAL.search(f"{marker} {meaning}")):
            yield f"python -m pytest -m {marker}"
    pydantic = _importing(project, "pydantic_evals")
    if files := [name for name in tests if EVAL.search(name) or name in pydantic]:
        yield f"python -m pytest {shlex.join(dict.fromkeys(map(_selection, files)))}"


def _usual_commands(project: Project) -> Iterator[str]:
    scripts = sorted(filter(EVAL.search, mapping(project.document("package.json").get("scripts"))), key=len)
    yield from (f"{toolchain.node_manager(project)} run {shlex.quote(name)}" for name in scripts)
    yield from (f"{program} {name}" for program in ("make", "just") for name in ("eval", "evals"))
    for config in project.named(tools.PROMPTFOO.files):
        yield f"npx --yes promptfoo eval -c {shlex.quote(config)}"
    if tasks := [name for name in _importing(project, "inspect_ai") if "@task" in project.text(name)]:
        yield f"inspect eval {shlex.join(tasks)}"
    yield from _usual_test_commands(project)
    if project.named(r".*\.eval\.[cm]?[jt]sx?") and "vitest" in project.text("package.json"):
        yield "npx vitest run .eval."


def _selection(test: str) -> str:
    """The test's folder of evals, so that a new file there runs too."""
    folders = test.split("/")[:-1]
    return next(("/".join(folders[: n + 1]) for n, name in enumerate(folders) if EVAL.search(name)), test)


def _usual_steps(project: Project, use: tools.ToolCommand) -> list[dict[str, Any]]:
    on_node = use.tool not in _PACKAGES and not re.search(r"python|\buv\b|poetry|\.py\b", " ".join(use.call))
    installs = [toolchain.node_setup(project) if on_node else None, toolchain.python_setup(project)]
    if use.tool in _PACKAGES:
        installs.append(f"python -m pip install {_PACKAGES[use.tool]}")
    steps = [*(toolchain.node_steps(project) if on_node else []), *toolchain.python_steps(project)]
    return [*steps, *({"run": line} for script in installs if script for line in script.split(" && "))]


def _importing(project: Project, module: str) -> list[str]:
    statement = re.compile(rf"^(from|import) {module}\b", re.MULTILINE)
    return [name for name in project.named(r".*\.py") if statement.search(project.text(name))]
