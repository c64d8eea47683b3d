"""The functions and prompts that a repository may want measured. They are offered to the user, and never run."""

import ast
import re
import warnings

from evalbot.tasks.init.project import Project

_MOST = 5
_VERBS = ("answer", "ask", "respond", "reply", "chat", "classify", "predict", "summarize", "summarise", "retrieve")
_ASIDE = re.compile(r"(^|/)(tests?|docs?|examples?|scripts|evals|\.\w+)/|(^|/)test_")
_PROMPT = re.compile(r"(.*/)?(prompts?/.*|[^/]*prompt[^/]*)\.(j2|jinja2?|txt|md)|.*\.prompt", re.IGNORECASE)


def likely_functions(project: Project) -> list[str]:
    found = [
        (_VERBS.index(verb), name != verb, f"{file}:{name}")
        for file in project.named(r".*\.py")
        if not _ASIDE.search(file)
        for name in _unary_functions(project.text(file))
        if (verb := name.split("_")[0]) in _VERBS
    ]
    return [each[2] for each in sorted(found, key=lambda each: each[:2])[:_MOST]]


def likely_prompts(project: Project) -> list[str]:
    files = (name for name in project.files if _PROMPT.fullmatch(name) and not _ASIDE.search(name))
    return [name for name in files if "readme" not in name.lower()][:_MOST]


def _unary_functions(source: str) -> list[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return []
    return [
        node.name
        for node in body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        and (count := len(node.args.posonlyargs + node.args.args))
        and count - len(node.args.defaults) <= 1
        and all(node.args.kw_defaults)
    ]
