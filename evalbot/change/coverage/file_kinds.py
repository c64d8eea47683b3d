"""What a file's name says of it. That never makes a hunk `reached`: it only decides what to say of one that is not."""

import re
from pathlib import PurePosixPath

_DOCS = re.compile(
    r"(^|/)(docs?|documentation)/|(^|/)(readme|changelog|changes|history|contributing|licen[cs]e|notice|authors"
    r"|security|code_of_conduct|agents|claude)(\.(md|rst|txt))?$|^[^/]*\.(md|rst|adoc)$",
    re.IGNORECASE,
)
_TESTS = re.compile(
    r"(^|/)(tests?|__tests__|__snapshots__|e2e|evals?|benchmarks?)/"
    r"|(^|/)(test_[^/]*|conftest\.py)$|[._](test|spec|eval)\.\w+$"
)
_CI = re.compile(
    r"(^|/)\.(github|gitlab|circleci|ci|vscode|idea|devcontainer)/"
    r"|(^|/)(\.gitlab-ci\.yml|\.pre-commit-config\.yaml|\.gitignore|\.gitattributes|\.editorconfig|CODEOWNERS)$"
)
_PROMPT = re.compile(r"prompt|instruction|persona|(^|[\W_])system($|[\W_])", re.IGNORECASE)
_TEMPLATES = (".j2", ".jinja", ".jinja2", ".hbs", ".mustache", ".liquid", ".tmpl")
_WITH_SLASH_COMMENTS = (
    *(".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"),
    *(".go", ".rs", ".java", ".kt", ".scala", ".swift", ".c", ".h", ".cpp", ".cs", ".php", ".dart"),
)
_WITH_HASH_COMMENTS = (".py", ".rb", ".sh", ".bash", ".ex", ".exs", ".r")
_DATA = (".json", ".jsonl", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".csv", ".lock")
_SLASH_COMMENT_OR_IMPORT = re.compile(r"""\s*(//.*|/\*.*|\*([\s/].*)?|import\s.*\bfrom\s*["'].*|)\s*""")
_HASH_COMMENT = re.compile(r"\s*(#.*)?\s*")


def is_beside_the_app(name: str) -> bool:
    """Docs, tests and CI, which count only if the app reads them."""
    return bool(_TESTS.search(name) or _CI.search(name) or (_DOCS.search(name) and not is_named_as_prompt(name)))


def is_named_as_prompt(name: str) -> bool:
    """Of a file or a variable."""
    return bool(_PROMPT.search(name)) or name.endswith(_TEMPLATES)


def is_code(name: str) -> bool:
    return name.endswith((*_WITH_SLASH_COMMENTS, *_WITH_HASH_COMMENTS))


def is_data(name: str) -> bool:
    return name.endswith(_DATA)


def has_no_effect(name: str, line: str) -> bool:
    """Whether a line looks like a comment, an import or a blank. In a long string, it may be none of those."""
    if name.endswith(_WITH_SLASH_COMMENTS):
        return bool(_SLASH_COMMENT_OR_IMPORT.fullmatch(line))
    if name.endswith((*_WITH_HASH_COMMENTS, ".toml")):
        return bool(_HASH_COMMENT.fullmatch(line))
    return False


def are_alike(first: str, second: str) -> bool:
    """Whether two files are of one kind, and side by side."""
    one, other = PurePosixPath(first), PurePosixPath(second)
    return one.suffix == other.suffix and one.parent == other.parent
