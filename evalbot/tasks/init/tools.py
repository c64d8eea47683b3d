"""The eval tools that a command may run, and the same command with its results and re-runs in evalbot's hands."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import pairwise

from evalbot.targets.results import PRIVATE
from evalbot.tasks.init.graders import EVAL, named_in
from evalbot.tasks.init.project import Project
from evalbot.tasks.init.shell import ShellLine, assigned, inside, unquoted


@dataclass(frozen=True)
class Tool:
    name: str
    called: str
    """Matches the words that call it."""
    results: str
    added: str
    files: str
    """Matches the names of its files of cases."""
    dropped: str = ""
    """Matches the flags that write elsewhere, use a cache, or run only a share of the cases.

    Those that take a value end in `=`.
    """
    filter: str = ""
    """Selects the cases of a re-run."""
    own_filter: str = ""
    """Matches the flags that leave no room for `filter`."""
    runs_any_tests: bool = False


PYTEST = Tool(
    "pytest",
    r"py\.?test",
    "/junit.xml",
    f'--junitxml "{PRIVATE}/junit.xml"',
    r"test_.*\.py|.*_test\.py",
    r"--junit-?xml=|--maxfail=|--exitfirst|-[vsq]*x[vsq]*|--(splits|group|num-shards|shard-id)="
    r"|--(lf|last-failed|testmon|picked)",
    '-k "$EVALBOT_EXPRESSION"',
    runs_any_tests=True,
)
VITEST = Tool(
    "vitest",
    r"vitest(@\S+)?",
    "/vitest.json",
    f'--reporter=json --outputFile="{PRIVATE}/vitest.json"',
    r".*\.(eval|test|spec)\.[cm]?[jt]sx?",
    r"--reporters?=|--outputFile(\.\w+)?=|--bail=|--watch|--shard=|--changed=",
    '-t "$EVALBOT_PATTERN"',
    r"-t|--testNamePattern",
    runs_any_tests=True,
)
PROMPTFOO = Tool(
    "promptfoo",
    r"promptfoo(@\S+)? eval",
    "/results.json",
    f'--output "{PRIVATE}/results.json"',
    r"promptfooconfig\.(ya?ml|json|[cm]?js|ts)",
    r"-o=|--output=|--share",
    '--filter-pattern "$EVALBOT_PATTERN"',
    r"--filter-(pattern|first-n|sample)|-n",
)
INSPECT = Tool(
    "inspect",
    r"inspect eval(-set)?",
    "",
    f'--log-dir "{PRIVATE}"',
    r".*\.py",
    r"--log-dir=|--cache=",
    '--sample-id "$EVALBOT_SAMPLES"',
    r"--limit|--sample-(id|shuffle)",
)
DEEPEVAL = Tool("deepeval", r"deepeval test run", "", "", PYTEST.files, r"-x|--exit-on-first-failure|-c|--use-cache")
LM_EVAL = Tool(
    "lm-eval",
    r"lm[-_]eval",
    "",
    f'--log_samples --output_path "{PRIVATE}"',
    r".*\.ya?ml",
    "--output_path=|--log_samples",
)
SCRIPT = Tool("script", "", "/results.json", "", r".*")
"""A project's own runner, which has `eval` in its name."""
_TOOLS = (PYTEST, VITEST, PROMPTFOO, INSPECT, DEEPEVAL, LM_EVAL)
_LAUNCHER = re.compile(
    r"python[\d.]*|uvx?|poetry|pdm|pipenv|hatch|pipx|coverage|np[mx]|pnp[mx]|yarn|bunx?|node|tsx|ts-node|deno|(ba)?sh"
    r"|dotenv|timeout|xvfb-run|doppler|op"
)
_NO_RUN = re.compile(r"install|add|sync|i|pip|ruff|mypy|black|flake8|pylint|pyright|eslint|prettier|tsc|biome|-c")
ABOUT_RESULTS = re.compile(
    r"test_|report|diff|compar|comment|summar|upload|publish|plot|seed|setup|download|valid|lint|check|post|install|guard"
)
_PREPARES = re.compile(r"(echo|cat|eval|exit|export|set|if|for|mkdir|cp|mv|rm|git|gh|jq)\b|\[|npm ci")
_OUTPUT_FLAG = re.compile(r"-o|--(json[-_])?(out(put)?|results?|report)([-_]?(file|path|json|dir))?|--json")
_NOT_SELECTED = re.compile(r"\bnot \(?[\w-]+|--(ignore(-glob)?|exclude|deselect|cov)[= ]\S+")
_MEASURED = re.compile(r"^(?:prompts|providers|targets):.*(?:\n(?:[\s#-].*)?$)*", re.MULTILINE)


@dataclass(frozen=True)
class ToolCommand:
    """A command that runs a tool."""

    tool: Tool
    line: ShellLine
    call: tuple[str, ...]
    """Up to the tool's name, as in `uv run pytest`."""
    arguments: tuple[str, ...]

    @property
    def names_evals(self) -> bool:
        selected = _NOT_SELECTED.sub("", " ".join([self.line.folder, *self.arguments]))
        return not self.tool.runs_any_tests or bool(EVAL.search(selected) or re.search(r"\bllm\b", selected))

    def wrapped(self) -> tuple[ShellLine, str | None]:
        """The command for a suite, and its `results`, unless it is unknown where the command writes them."""
        if self.tool is SCRIPT:
            return self._wrapped_script()
        tool = self.tool
        words: list[str] = []
        added = [self.tool.added, self.tool.filter]
        for flag, value, written in _flags(self.arguments, f"{tool.dropped}|-k="):
            if tool is PYTEST and flag == "-k":
                added[1] = f'-k "({unquoted(value)}) and ($EVALBOT_EXPRESSION)"'
            elif not re.fullmatch(tool.dropped, flag) and not re.fullmatch(tool.dropped, f"{flag}="):
                words += written
            if tool.own_filter and re.fullmatch(tool.own_filter, flag):
                added[1] = ""
        if tool is VITEST and not {"run", "--run"}.intersection(words):  # or it would wait for changes
            words.insert(0, "run")
        folder = [f'DEEPEVAL_RESULTS_FOLDER="{PRIVATE}"'] if tool is DEEPEVAL else []
        return self.line.running(*folder, *self.call, *words, *filter(None, added)), PRIVATE + tool.results

    def _wrapped_script(self) -> tuple[ShellLine, str | None]:
        words = list(self.call)
        results = None
        for flag, value, written in _flags(self.arguments, f"({_OUTPUT_FLAG.pattern})="):
            ending = re.search(r"\.(jsonl?|csv|xml)$", unquoted(value))
            if _OUTPUT_FLAG.fullmatch(flag) and not results and (ending or flag.endswith("dir")):
                results = f"{PRIVATE}/results{ending[0]}" if ending else PRIVATE
                written = (flag, f'"{results}"')
            words += written
        return self.line.running(*words), results

    def files(self, project: Project) -> list[str]:
        """The files with the tool's cases, as far as the command tells."""
        if self.tool is SCRIPT:
            return self._script_files(project)
        in_folder = project.under(self.line.folder)
        own = [name for name in in_folder if re.fullmatch(self.tool.files, posixpath.basename(name))]
        named = self._named_files(project, own)
        about_evals = list(filter(EVAL.search, own))
        if not self.tool.runs_any_tests:
            return named or (own[:1] if self.tool is PROMPTFOO else about_evals)
        if any(name in own for name in named):
            return named
        return [*named, *(self._marked_files(project, own) or about_evals or own)]

    def _script_files(self, project: Project) -> list[str]:
        forms = ("{0}", "{1}.py", "{1}/__main__.py")
        names = [form.format(word, word.replace(".", "/")) for word in self.call for form in forms]
        paths = [inside(self.line.folder, name.removesuffix("/...")) for name in names]
        return [name for path in paths if path != "." for name in project.under(path)]

    def _named_files(self, project: Project, own: list[str]) -> list[str]:
        """The files that the arguments name, and those of the tool's `own` in the folders that they name."""
        words = [re.split(r"::|@", unquoted(word).rpartition("=")[2])[0] for word in self.arguments]
        paths = [inside(self.line.folder, word) for word in words if word and word not in ("run", ".")]
        named = [name for name in project.files if any(fnmatchcase(name, path) for path in paths)]
        return named + [name for name in own if name.startswith(tuple(f"{path}/" for path in paths))]

    def _marked_files(self, project: Project, own: list[str]) -> list[str]:
        """Those of the tool's `own` files that use a marker which `-m` selects."""
        markers = [value for flag, value in pairwise(self.arguments) if flag == "-m"]
        marks = re.findall(r"\w+", _NOT_SELECTED.sub("", " ".join(markers)))
        return [name for name in own if any(f"mark.{mark}" in project.text(name) for mark in marks)]

    def measured(self, project: Project) -> list[str]:
        """The prompts and providers that promptfoo's files name."""
        configs = self.files(project) if self.tool is PROMPTFOO else []
        return [
            n for file in configs for n in named_in(project, file, "\n".join(_MEASURED.findall(project.text(file))))
        ]


def use_in(line: ShellLine) -> ToolCommand | None:
    """Of a line that is one command."""
    words = line.commands[0]
    start = len(words) - len(assigned(words)[1])
    for index in range(start, len(words)):
        word = posixpath.basename(words[index])
        if _NO_RUN.fullmatch(word):
            return None
        for tool in _TOOLS:
            end = index + 1 + tool.called.count(" ")
            is_package = words[index - 1] in ("--with", "--from", "--package", "--group", "--extra")
            if re.fullmatch(tool.called, " ".join([word, *words[index + 1 : end]])) and not is_package:
                return ToolCommand(tool, line, words[:end], words[end:])
        if words[index - 1 : index] == ("-m",) or re.search(r"\.(py|[cm]?[jt]s|sh)$", word):
            if EVAL.search(f"{line.folder}/{words[index]}") and not ABOUT_RESULTS.search(word):
                return ToolCommand(SCRIPT, line, words[: index + 1], words[index + 1 :])
            if word != "coverage":
                return None
        if index == start and not _LAUNCHER.fullmatch(word):
            return None
    return None


def own_runner(lines: Sequence[ShellLine]) -> ToolCommand | None:
    """Of lines that are said to run evals with no known tool, the one that most likely does."""
    commands = [line.running(*line.commands[0]) for line in lines if not _PREPARES.match(line.text)]
    commands = [line for line in commands if not any(map(_NO_RUN.fullmatch, line.commands[0][:4]))]
    named = [line for line in commands if EVAL.search(line.text) and not ABOUT_RESULTS.search(line.commands[0][0])]
    for line in named[:1] or commands[-1:]:
        words = line.commands[0]
        end = next((index for index, word in enumerate(words) if word.startswith("-") and word != "-m"), len(words))
        return ToolCommand(SCRIPT, line, words[:end], words[end:])
    return None


def _flags(words: Sequence[str], with_value: str) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Each word as a flag, its value, and the words that spell the two."""
    rest = list(words)
    while rest:
        flag, equals, value = (word := rest.pop(0)).partition("=")
        if not equals and rest and not rest[0].startswith("-") and re.fullmatch(with_value, f"{flag}="):
            yield flag, rest[0], (word, rest.pop(0))
        else:
            yield flag, value, (word,)
