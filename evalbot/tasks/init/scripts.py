"""Follows a command into the package.json script, Make target, just recipe or shell script that it runs."""

import posixpath
import re
from dataclasses import replace
from typing import NamedTuple

from evalbot.tasks.init.project import Project, mapping
from evalbot.tasks.init.shell import ShellLine, assigned, inside, lines, unquoted

_RUNS_INSTALLED = {"npm": ("npx",), "pnpm": ("pnpm", "exec"), "yarn": ("yarn",), "bun": ("bunx",)}
_ON_THE_PATH = re.compile(
    r"node|np[mx]|pnpm|yarn|bunx?|python3?|uvx?|poetry|(ba)?sh|make|rm|mkdir|cp|echo|export|.*/.*"
)
_FOLDER_FLAGS = ("-C", "--dir", "--prefix", "--cwd", "--directory")
_PACKAGE_FLAGS = ("--filter", "-F", "--workspace", "workspace")
_EVERY_PACKAGE = {"-r", "--recursive", "--workspaces", "-ws", "turbo"}


def followed(project: Project, line: ShellLine) -> list[ShellLine]:
    """The lines that a one-command line stands for, if it runs a script of the project's."""
    variables, words = assigned(line.commands[0])
    if words[:2] in (("pnpm", "exec"), ("npm", "exec")):
        words = words[2:]
    line = replace(line, env={**line.env, **{k: unquoted(v) for k, v in variables.items() if "$" not in v}})
    if words[:1] == ("echo",):
        return []
    for index, word in enumerate(words):
        found = []
        if word in _RUNS_INSTALLED or word == "turbo":
            found = _package_script(project, line, words[index:])
        elif word in ("make", "just"):
            found = _recipe(project, line, word, words[index + 1 :])
        elif word.endswith(".sh"):
            found = _shell_script(project, line, word, " ".join(words[index + 1 :]))
        if found:
            return found
    return []


def _shell_script(project: Project, line: ShellLine, name: str, arguments: str) -> list[ShellLine]:
    file = inside(line.folder, name)
    text = project.text(file) if file in project.files else ""
    if re.search(r"\$\{?(\d|BASH_SOURCE)", text):  # it finds its own folder, or reads its arguments one by one
        return []
    return lines(re.sub(r'"?\$[@*]"?', lambda _: arguments, text), line.folder, line.env)


class _ScriptCall(NamedTuple):
    """What a package manager's command line asks for."""

    name: str
    arguments: list[str]
    folder: str
    package: str | None
    """The name or the folder of the workspace's package that it selects."""


def _script_call(words: tuple[str, ...], folder: str) -> _ScriptCall | None:
    package = None
    rest = list(words[1:])
    while rest and (rest[0].startswith("-") or rest[0] in ("run", "run-script", "workspace")):
        flag, _, value = rest.pop(0).partition("=")
        if flag in _FOLDER_FLAGS and (value or rest):
            folder = inside(folder, unquoted(value or rest.pop(0)))
        elif (flag in _PACKAGE_FLAGS or (flag, words[0]) == ("-w", "npm")) and (value or rest):
            package = unquoted(value or rest.pop(0))
    if not rest:
        return None
    name, *arguments = rest
    if words[0] == "npm" or "turbo" in words:  # they keep the flags before `--` for themselves
        own = arguments[: arguments.index("--")] if "--" in arguments else arguments
        arguments = arguments[len(own) :]
        if found := re.search(r"(?:-w|--workspace|--filter)[= ](\S+)", " ".join(own)):
            package = unquoted(found[1])
    return _ScriptCall(unquoted(name), arguments, folder, package)


def _package_script(project: Project, line: ShellLine, words: tuple[str, ...]) -> list[ShellLine]:
    if not (call := _script_call(words, line.folder)):
        return []
    manifests = [inside(call.folder, "package.json")]
    if call.package or _EVERY_PACKAGE.intersection(words):
        manifests = [file for file in project.named(r"package\.json") if file not in manifests]
    for file in manifests:
        package = project.document(file)
        folder = posixpath.dirname(file) or "."
        names = (package.get("name"), folder, posixpath.basename(folder))
        chosen = not call.package or inside(".", call.package) in names
        if chosen and call.name in (scripts := mapping(package.get("scripts"))):
            script = " ".join([str(scripts[call.name]), *(word for word in call.arguments if word != "--")])
            runner = _RUNS_INSTALLED.get(words[0], ("npx",))
            before, after = (scripts.get(f"{when}{call.name}", "") for when in ("pre", "post"))
            found_lines = lines(f"{before}\n{script}\n{after}", folder, line.env)
            return [_with_runner(each, runner) for each in found_lines]
    return []


def _with_runner(line: ShellLine, runner: tuple[str, ...]) -> ShellLine:
    """A script has the package's programs on its PATH. A suite's command does not."""
    variables, words = assigned(line.commands[0])
    if not words or _ON_THE_PATH.fullmatch(words[0]):
        return line
    first = (*(f"{name}={value}" for name, value in variables.items()), *runner, *words)
    if len(line.commands) == 1:
        return line.running(*first)
    text = line.text.replace(" ".join(line.commands[0]), " ".join(first), 1)
    return replace(line, text=text, commands=(first, *line.commands[1:]))


def _recipe(project: Project, line: ShellLine, program: str, words: tuple[str, ...]) -> list[ShellLine]:
    folder = line.folder
    if words[:1] == ("-C",) and len(words) > 1:
        folder = inside(folder, unquoted(words[1]))
        words = words[2:]
    files = ("Makefile", "makefile", "GNUmakefile") if program == "make" else ("justfile", "Justfile", ".justfile")
    text = next(filter(None, (project.text(inside(folder, file)) for file in files)), "")
    given = dict(unquoted(word).split("=", 1) for word in words if re.match(r"\w+=", word))
    target, *arguments = [word for word in words if not re.match(r"\w+=", word)] or [""]
    rule = rf"^@?{re.escape(target)}((?: [^:\n]*)?):(?!=)([^#\n]*).*((?:\n(?:[ \t].*)?$)*)"
    if not target or not (found := re.search(rule, text, re.MULTILINE)):
        return []
    values = _defaults(text, program) | given
    for index, (many, name, default) in enumerate(re.findall(r"([*+]?)\$?(\w+)(?:=(\S+))?", found[1])):
        values[name] = " ".join(arguments[index : None if many else index + 1]) or unquoted(default)
    body = _expanded(found[3], program, values)
    needed = [f"{program} {name}" for name in found[2].split() if re.fullmatch(r"[\w./-]+", name)]
    # Each line of a recipe has a shell of its own, so a `cd` does not last.
    return [each for part in [*needed, *re.split(r"(?<!\\)\n", body)] for each in lines(part, folder, line.env)]


def _defaults(text: str, program: str) -> dict[str, str]:
    """The variables that a Makefile or a justfile sets."""
    found = re.findall(r"^(?:export +)?(\w+) *[:?]?= *(.*?) *(?:#.*)?$", text, re.MULTILINE)
    return {name: unquoted(value) if program == "just" else value for name, value in found}


def _expanded(recipe: str, program: str, values: dict[str, str]) -> str:
    """A recipe's body as the shell gets it: unindented, and with the values of its variables."""
    variable = re.compile(r"(?<!\$)\$[({](\w+)[)}]" if program == "make" else r"(?<!\$)\{\{ *(\w+) *\}\}")
    body = re.sub(r"(?<!\\)\n[ \t]+[@-]*", "\n", recipe)
    for _ in range(3):  # a value may name another
        body = variable.sub(lambda each: values.get(each[1], "make" if each[1] == "MAKE" else f"$${{{each[1]}}}"), body)
    return body.replace("$(shell ", "$(").replace("$$", "$")
