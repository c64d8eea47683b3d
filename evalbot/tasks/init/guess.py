"""The function or prompt that a repository most likely wants measured. It reads code, and runs none."""

import ast
import re
import warnings

from evalbot.tasks.init.project import Project

# `init` calls what it finds, so names such as `run` and `main`, which could do anything, are not here.
_VERBS = ("answer", "ask", "respond", "reply", "chat", "classify", "predict", "summarize", "summarise", "retrieve")
_ASIDE = re.compile(r"(^|/)(tests?|docs?|examples?|scripts|evals|\.\w+)/|(^|/)test_")
_PROMPT = re.compile(r"(.*/)?(prompts?/.*|[^/]*prompt[^/]*)\.(j2|jinja2?|txt|md)|.*\.prompt", re.IGNORECASE)


def likeliest_function(project: Project) -> str | None:
    found = [
        (_VERBS.index(verb), name != verb, f"{file}:{name}")
        for file in project.named(r".*\.py")
        if not _ASIDE.search(file)
        for name in _unary_functions(project.text(file))
        if (verb := name.split("_")[0]) in _VERBS
    ]
    return min(found, key=lambda each: each[:2])[2] if found else None


def likeliest_prompt(project: Project) -> str | None:
    files = (name for name in project.files if _PROMPT.fullmatch(name) and not _ASIDE.search(name))
    return next((name for name in files if "readme" not in name.lower()), None)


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
