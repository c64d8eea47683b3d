"""Finds the eval tool that a repository already uses, and wraps it in a suite."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from evalbot.targets.results import PRIVATE
from evalbot.tasks.init.draft import NewSuite, chained
from evalbot.tasks.init.project import Project

_TEST = r"test_.*\.py|.*_test\.py"
_EVAL = re.compile(r"(?<![a-z])eval(s|uations?)?(?![a-z])")
_DATA = re.compile(r"[\w./*-]+\.(?:jsonl?|csv|ya?ml)\b")
_PROMPTFOO_TESTS = re.compile(r"^(?:tests|defaultTest|scenarios):.*(?:\n(?:[\s#-].*)?$)*", re.MULTILINE)


def existing_tool(project: Project) -> NewSuite | None:
    if configs := project.named(r"promptfooconfig\.(ya?ml|json|[cm]?js|ts)"):
        return _promptfoo(project, configs[0])
    if tasks := [name for name in _importing(project, "inspect_ai") if "@task" in project.text(name)]:
        line = f'inspect eval {shlex.join(tasks)} --log-dir "{PRIVATE}"'
        draft = _python_tool(project, "inspect", "inspect-ai", tasks, line, PRIVATE)
        draft.notes.append("If a task names no model, add `--model` to the suite's command.")
        return draft
    tests = project.named(_TEST)
    if files := [name for name in _importing(project, "deepeval") if name in tests]:
        path = shlex.quote(posixpath.commonpath(files) or ".")  # it takes one file or folder
        line = f'DEEPEVAL_RESULTS_FOLDER="{PRIVATE}" deepeval test run {path}'
        return _python_tool(project, "deepeval", "deepeval", files, line, PRIVATE)
    pydantic = _importing(project, "pydantic_evals")
    if files := [name for name in tests if _EVAL.search(name) or name in pydantic]:
        line = f'python -m pytest {shlex.join(files)} --junitxml "{PRIVATE}/junit.xml"'
        return _python_tool(project, "pytest", "pytest", files, line, f"{PRIVATE}/junit.xml")
    return None


def unwrapped(project: Project) -> list[str]:
    """Notes on the tools that are here, but whose command line only the user knows."""
    tasks = [name for name in project.named(r".*\.ya?ml") if "\ndoc_to_text:" in project.text(name)]
    found = {"pydantic-evals": _importing(project, "pydantic_evals"), "lm-evaluation-harness": tasks}
    return [
        f"{files[0]} is for {tool}, whose command cannot be guessed. To gate it, write a suite with "
        "`target: {results: FILE, command: LINE}`."
        for tool, files in found.items()
        if files
    ]


def _promptfoo(project: Project, config: str) -> NewSuite:
    # Only what the tests refer to: the prompts and providers are what is being measured.
    tests = "\n".join(_PROMPTFOO_TESTS.findall(project.text(config)))
    named = [*re.findall(r"file://([\w./*-]+)", tests), *_DATA.findall(tests)]
    results = f"{PRIVATE}/results.json"
    keys = {
        "target": {"results": results, "command": f'npx --yes promptfoo eval -c {shlex.quote(config)} -o "{results}"'},
        "yardstick": list(dict.fromkeys([config, *_existing(project, config, named)])),
        "setup": chained(project.node_setup(), project.python_setup()),
    }
    notes = [f"Found promptfoo in {config}."]
    return NewSuite("promptfoo", keys, secrets=project.keys([config]), host="promptfoo needs Node.js", notes=notes)


def _python_tool(project: Project, name: str, package: str, files: list[str], line: str, results: str) -> NewSuite:
    data = [path for file in files for path in _existing(project, file, _DATA.findall(project.text(file)))]
    keys = {
        "target": {"results": results, "command": line},
        "yardstick": list(dict.fromkeys([*files, *data])),
        "setup": chained(project.python_setup(), f"pip install {package}"),
    }
    return NewSuite(name, keys, secrets=project.keys(files), notes=[f"Found {package} evals in {files[0]}."])


def _importing(project: Project, module: str) -> list[str]:
    statement = re.compile(rf"^(from|import) {module}\b", re.MULTILINE)
    return [name for name in project.named(r".*\.py") if statement.search(project.text(name))]


def _existing(project: Project, beside: str, names: Sequence[str]) -> list[str]:
    """The names or globs that match a file, seen from the folder of `beside` or from the root."""
    paths = [posixpath.normpath(posixpath.join(top, name)) for name in names for top in (posixpath.dirname(beside), "")]
    inside = [path for path in paths if not path.startswith(("/", ".."))]
    patterns = {path: re.compile(re.escape(path).replace(r"\*", ".*")) for path in inside}
    return [path for path, pattern in patterns.items() if any(map(pattern.fullmatch, project.files))]
