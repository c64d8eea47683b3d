"""Finds the eval tool that a repository already uses, and wraps it in a suite."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from evalbot.targets.results import PRIVATE
from evalbot.tasks.init.draft import NewSuite
from evalbot.tasks.init.repository import Project

_TEST = r"test_.*\.py|.*_test\.py"
_EVAL = re.compile(r"(?<![a-z])eval(s|uations?)?(?![a-z])")
_DATA = re.compile(r"[\w./*-]+\.(?:jsonl?|csv|ya?ml)\b")
_PROMPTFOO_TESTS = re.compile(r"^(?:tests|defaultTest|scenarios):.*(?:\n(?:[\s#-].*)?$)*", re.MULTILINE)


def existing_tool(repository: Project) -> NewSuite | None:
    return next(_tools(repository), None)


def unwrapped(repository: Project) -> list[str]:
    """Notes on the tools that are here, but whose command line only the user knows."""
    tasks = [name for name in repository.named(r".*\.ya?ml") if "\ndoc_to_text:" in repository.text(name)]
    found = {"pydantic-evals": _importing(repository, "pydantic_evals"), "lm-evaluation-harness": tasks}
    return [
        f"{files[0]} is for {tool}, whose command cannot be guessed. To gate it, write a suite with "
        "`target: {results: FILE, command: LINE}`."
        for tool, files in found.items()
        if files
    ]


def _tools(repository: Project) -> Iterator[NewSuite]:
    if configs := repository.named(r"promptfooconfig\.(ya?ml|json|[cm]?js|ts)"):
        yield _promptfoo(repository, configs[0])
    if tasks := [name for name in _importing(repository, "inspect_ai") if "@task" in repository.text(name)]:
        line = f'inspect eval {shlex.join(tasks)} --log-dir "{PRIVATE}"'
        draft = _python_tool(repository, "inspect", "inspect-ai", tasks, line, PRIVATE)
        draft.notes.append("If a task names no model, add `--model` to the suite's command.")
        yield draft
    tests = repository.named(_TEST)
    if files := [name for name in _importing(repository, "deepeval") if name in tests]:
        path = shlex.quote(posixpath.commonpath(files) or ".")  # it takes one file or folder
        line = f'DEEPEVAL_RESULTS_FOLDER="{PRIVATE}" deepeval test run {path}'
        yield _python_tool(repository, "deepeval", "deepeval", files, line, PRIVATE)
    pydantic = _importing(repository, "pydantic_evals")
    if files := [name for name in tests if _EVAL.search(name) or name in pydantic]:
        line = f'python -m pytest {shlex.join(files)} --junitxml "{PRIVATE}/junit.xml"'
        yield _python_tool(repository, "pytest", "pytest", files, line, f"{PRIVATE}/junit.xml")


def _promptfoo(repository: Project, config: str) -> NewSuite:
    # Only what the tests refer to: the prompts and providers are what is being measured.
    tests = "\n".join(_PROMPTFOO_TESTS.findall(repository.text(config)))
    named = [*re.findall(r"file://([\w./*-]+)", tests), *_DATA.findall(tests)]
    results = f"{PRIVATE}/results.json"
    keys = {
        "target": {"results": results, "command": f'npx --yes promptfoo eval -c {shlex.quote(config)} -o "{results}"'},
        "yardstick": list(dict.fromkeys([config, *_existing(repository, config, named)])),
        "setup": _both(repository.node_setup(), repository.python_setup()),
    }
    notes = [f"Found promptfoo in {config}."]
    return NewSuite("promptfoo", keys, secrets=repository.keys([config]), host="promptfoo needs Node.js", notes=notes)


def _python_tool(repository: Project, name: str, package: str, files: list[str], line: str, results: str) -> NewSuite:
    data = [path for file in files for path in _existing(repository, file, _DATA.findall(repository.text(file)))]
    keys = {
        "target": {"results": results, "command": line},
        "yardstick": list(dict.fromkeys([*files, *data])),
        "setup": _both(repository.python_setup(), f"pip install {package}"),
    }
    return NewSuite(name, keys, secrets=repository.keys(files), notes=[f"Found {package} evals in {files[0]}."])


def _importing(repository: Project, module: str) -> list[str]:
    statement = re.compile(rf"^(from|import) {module}\b", re.MULTILINE)
    return [name for name in repository.named(r".*\.py") if statement.search(repository.text(name))]


def _existing(repository: Project, beside: str, names: Sequence[str]) -> list[str]:
    """The names or globs that match a file, seen from the folder of `beside` or from the root."""
    paths = [posixpath.normpath(posixpath.join(top, name)) for name in names for top in (posixpath.dirname(beside), "")]
    inside = [path for path in paths if not path.startswith(("/", ".."))]
    patterns = {path: re.compile(re.escape(path).replace(r"\*", ".*")) for path in inside}
    return [path for path, pattern in patterns.items() if any(map(pattern.fullmatch, repository.files))]


def _both(*lines: str | None) -> str:
    return " && ".join(filter(None, lines))
