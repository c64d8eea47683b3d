"""The jobs of a repository's workflows, with the values filled in that are known before a run."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from evalbot.tasks.init.project import Project, items, mapping
from evalbot.tasks.init.shell import EXPRESSION, ShellLine, inside, lines

_DEEPEST = 4
"""Local actions and workflows may use each other in a circle."""
_WORKSPACE = re.compile(r"\$\{\{\s*github\.workspace\s*\}\}|\$\{?GITHUB_WORKSPACE\}?")


@dataclass(frozen=True)
class WorkflowStep:
    keys: dict[str, Any]
    """As a workflow has them."""
    lines: list[ShellLine]
    """What it runs, also inside a local action."""
    actions: list[str]
    """The published actions that it uses, also inside a local one, without their versions."""
    is_parsed: bool = True
    """Whether those are all that it does. A script for another shell is not read, nor is an action's own code."""


@dataclass(frozen=True)
class Job:
    name: str
    """`FILE:ID`, with `/ID` for a job of the workflow that it calls. Empty for a job that no workflow has."""
    steps: list[WorkflowStep]
    keys: dict[str, Any] = field(default_factory=dict)
    on_pull_requests: bool = False
    paths: list[str] = field(default_factory=list)
    checkout: dict[str, Any] = field(default_factory=dict)
    """The inputs of its `actions/checkout`."""
    file: str = ""
    """The name of the workflow that has its steps."""
    matrix: dict[str, Any] = field(default_factory=dict)
    """The values that were taken from its own and its callers' matrices."""


def jobs(project: Project) -> Iterator[Job]:
    for file in project.workflows:
        events = _events(project.document(file))
        is_called = any(f"./{file}" in project.text(other) for other in project.workflows if other != file)
        if not is_called or set(events) != {"workflow_call"}:
            yield from _jobs_in(project, file, events, {}, 0)


def step(
    project: Project, keys: dict[str, Any], env: Mapping[str, Any], folder: str = ".", depth: int = 0
) -> WorkflowStep:
    variables = _variables(env, keys.get("env"))
    keys = _filled(keys, {f"env.{name}": value for name, value in variables.items()})
    uses = str(keys.get("uses", ""))
    given = mapping(keys.get("with"))
    if uses.startswith("./") and depth < _DEEPEST:
        action = project.document(inside(uses, "action.yml")) or project.document(inside(uses, "action.yaml"))
        inner = _filled(items(mapping(action.get("runs")).get("steps")), _inputs(action, given))
        steps = [step(project, mapping(each), variables, depth=depth + 1) for each in inner]
        actions = [name for s in steps for name in s.actions]
        parsed = bool(steps) and all(s.is_parsed for s in steps)
        return WorkflowStep(keys, [line for s in steps for line in s.lines], actions, parsed)
    if uses.startswith("promptfoo/promptfoo-action@"):
        secrets = {name.upper().replace("-", "_"): value for name, value in given.items() if name.endswith("-api-key")}
        run = f"npx --yes promptfoo@{given.get('promptfoo-version', 'latest')} eval -c {given.get('config', '.')}"
        return step(project, {"run": run, "env": secrets}, variables, str(given.get("working-directory", ".")))
    if uses:
        return WorkflowStep(keys, [], [uses.partition("@")[0]])
    folder = inside(".", _WORKSPACE.sub(".", str(keys.get("working-directory") or folder)))
    script = str(keys.get("run", "")) if re.match(r"bash|sh|$", str(keys.get("shell", ""))) else ""
    if folder != ".":
        keys |= {"working-directory": folder}
    return WorkflowStep(keys, lines(script, folder, variables), [], is_parsed=bool(script) or "run" not in keys)


def _jobs_in(project: Project, file: str, events: dict[str, Any], caller: dict[str, Any], depth: int) -> Iterator[Job]:
    workflow = project.document(file)
    short = file.rpartition("/")[2]
    own = _events(workflow)
    known = _inputs(mapping(own.get("workflow_call") or own.get("workflow_dispatch")), mapping(caller.get("with")))
    known |= {f"secrets.{name}": value for name, value in mapping(caller.get("secrets")).items()}
    for name, written in mapping(workflow.get("jobs")).items():
        matrix = _one_of_matrix(mapping(written))
        keys = _filled(mapping(written), known | _matrix_names(matrix))
        if (uses := str(keys.get("uses", ""))).startswith("./") and depth < _DEEPEST:
            for each in _jobs_in(project, uses[2:], events, keys, depth + 1):
                yield replace(each, name=f"{short}:{name}/{each.name.partition(':')[2]}", matrix=matrix | each.matrix)
            continue
        env = _variables(_filled(mapping(workflow.get("env")), known), keys.get("env"))
        defaults = [mapping(mapping(each.get("defaults")).get("run")) for each in (keys, workflow)]
        folder = str(next(filter(None, (each.get("working-directory") for each in defaults)), "."))
        written_steps, checkout = _at_the_root([mapping(each) for each in items(keys.get("steps"))])
        steps = [step(project, each, env, folder) for each in written_steps]
        trigger = next((event for event in ("pull_request", "pull_request_target") if event in events), None)
        paths = _filtered_by_step(workflow, keys) or _filtered_by_event(mapping(events.get(trigger or "push")))
        keys = {"permissions": workflow.get("permissions")} | _filled(keys, {f"env.{k}": v for k, v in env.items()})
        yield Job(f"{short}:{name}", steps, keys, trigger is not None, paths, checkout, short, matrix)


def _events(workflow: dict[str, Any]) -> dict[str, Any]:
    return mapping(workflow.get("on")) or dict.fromkeys(map(str, items(workflow.get("on"))))


def _inputs(declared: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    values = {name: mapping(each).get("default") for name, each in mapping(declared.get("inputs")).items()} | given
    return {f"{top}inputs.{name}": value for name, value in values.items() for top in ("", "github.event.")}


def _one_of_matrix(job: dict[str, Any]) -> dict[str, Any]:
    """Its first values, though Linux comes before other systems."""
    matrix = mapping(mapping(job.get("strategy")).get("matrix"))
    first = {
        name: min(values, key=lambda value: bool(re.search(r"\b(windows|macos)-", str(value))))
        for name, values in matrix.items()
        if isinstance(values, list) and values and name != "exclude"
    }
    return mapping(first.pop("include", None)) | first


def _matrix_names(values: dict[str, Any]) -> dict[str, Any]:
    nested = {f"{name}.{key}": each for name, value in values.items() for key, each in mapping(value).items()}
    return {f"matrix.{name}": value for name, value in (values | nested).items()}


def _variables(outer: Mapping[str, Any], own: Any) -> dict[str, str]:
    filled = _filled(mapping(own), {f"env.{name}": value for name, value in outer.items()})
    return {name: _text(value) for name, value in {**outer, **filled}.items()}


def _text(value: Any) -> str:
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _filled(value: Any, known: Mapping[str, Any]) -> Any:
    """Replaces each expression that is a known name, or several with `||` between them."""

    def lookup(found: re.Match[str]) -> str:
        first, _, rest = (part.strip() for part in found[1].partition("||"))
        if re.fullmatch(r"'[^']*'|\d+", first):
            return first.strip("'")
        if first not in known:
            return found[0]
        return _text(known[first]) or (_filled(f"${{{{ {rest} }}}}", known) if rest else "")

    if isinstance(value, dict):
        return {key: _filled(each, known) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, known) for each in value]
    if isinstance(value, float):
        return str(value)  # as it was written, since Python 3.10 is not 3.1
    return EXPRESSION.sub(lookup, value) if isinstance(value, str) else value


def _at_the_root(steps: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The steps as they would be with one checkout, at the root. A job that compares by itself has two."""
    checkouts = [mapping(s.get("with")) for s in steps if str(s.get("uses")).startswith("actions/checkout@")]
    own = [each for each in checkouts if "repository" not in each] or [{}]
    first, *others = (inside(".", str(each.get("path", "."))) for each in own)

    def moved(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: each if key in ("name", "id") else moved(each) for key, each in value.items()}
        if not isinstance(value, str) or first == ".":
            return value
        return re.sub(rf"(^|(?<=cd ))(\./)?{re.escape(first)}(?![\w.-])", ".", value)

    def elsewhere(keys: dict[str, Any]) -> bool:
        return inside(".", str(keys.get("working-directory"))).split("/")[0] in set(others) - {first}

    def fetches_own(keys: dict[str, Any]) -> bool:
        return str(keys.get("uses")).startswith("actions/checkout@") and mapping(keys.get("with")) in own

    return [moved(keys) for keys in steps if not elsewhere(keys) and not fetches_own(keys)], own[0]


def _filtered_by_event(event: dict[str, Any]) -> list[str]:
    ignored = [f"!{path}" for path in items(event.get("paths-ignore"))]
    return ["**", *ignored] if ignored else [str(path) for path in items(event.get("paths"))]


def _filtered_by_step(workflow: dict[str, Any], job: dict[str, Any]) -> list[str]:
    """The paths of the `dorny/paths-filter` outputs that the job's `if` names."""
    wanted = re.findall(r"needs\.[\w-]+\.outputs\.([\w-]+)", str(job.get("if")))
    paths = []
    for other in mapping(workflow.get("jobs")).values():
        for keys in map(mapping, items(mapping(other).get("steps"))):
            filters = str(mapping(keys.get("with")).get("filters")) if "paths-filter" in str(keys.get("uses")) else ""
            for name, block in re.findall(r"^([\w-]+):.*((?:\n(?:[ #-].*)?$)*)", filters, re.MULTILINE):
                if name in wanted:
                    paths += re.findall(r"""^ *- +["']?([^"'\s]+)""", block, re.MULTILINE)
    # There, a `!` pattern selects every file that it does not match, and takes none out.
    return [] if any(path.startswith("!") for path in paths) else paths
