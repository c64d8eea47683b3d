"""Cuts a shell script into its statements and their commands. Words keep their quotes, so they can be joined again."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}", re.DOTALL)
"""One that GitHub fills in before the shell sees it."""
CAPTURE = r"\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_TOKEN = re.compile(
    rf"""(?P<blank>[ \t\r]+|\\\r?\n|\#[^\n]*)
    |(?P<redirect><<-?\ *["']?(?P<mark>\w+)["']?.*?\n\s*(?P=mark)(?=\s|$)|[\d&]?[<>]+(?:&[\d-])?)
    |(?P<operator>&&|\|\||[\n;|&()])
    |(?P<word>(?:\$\{{\{{.*?\}}\}}|{CAPTURE}|'[^']*'|"(?:{CAPTURE}|\\.|[^"\\])*+"|\\[^\r\n]|[^\s;|&()<>\\])++)""",
    re.VERBOSE | re.DOTALL,
)
_OPENS, _CLOSES = {"if", "for", "while", "until", "case", "{"}, {"fi", "done", "esac", "}"}
_KEYWORDS = {*_OPENS, *_CLOSES, "then", "elif", "else", "do", "!", "time", "exec"}
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_TESTS = ("[", "[[", "test", "command")


@dataclass(frozen=True)
class ShellLine:
    """One statement, which may be a pipeline or a whole `if`."""

    text: str
    commands: tuple[tuple[str, ...], ...]
    """The words of each, without keywords and redirections."""
    folder: str = "."
    """Where it runs, from the root."""
    env: Mapping[str, str] = field(default_factory=dict)

    def running(self, *words: str) -> "ShellLine":
        return replace(self, text=" ".join(words), commands=(words,))


def lines(script: str, folder: str = ".", env: Mapping[str, str] | None = None) -> list[ShellLine]:
    """A plain `cd` is no line: it sets the folder of those after it."""
    found = []
    for text, commands in _statements(script):
        if len(commands) == 1 and (moved := after_cd(folder, commands[0])):
            folder = moved
        else:
            found.append(ShellLine(text, commands, folder, env or {}))
    return found


def after_cd(folder: str, words: tuple[str, ...]) -> str | None:
    plain = len(words) == 2 and words[0] == "cd" and not re.search(r"[$~]|^-", words[1])
    return inside(folder, unquoted(words[1])) if plain else None


def inside(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def unquoted(word: str) -> str:
    return re.sub(r"""'([^']*)'|"([^"]*)\"""", lambda found: found[1] or found[2] or "", word)


def assigned(words: tuple[str, ...]) -> tuple[dict[str, str], tuple[str, ...]]:
    """The variables that are set in front of a command, and the command."""
    variables = {}
    for index, word in enumerate(words):
        if found := _ASSIGNMENT.fullmatch(word):
            variables[found[1]] = found[2]
        elif word not in ("env", "cross-env"):
            return variables, words[index:]
    return variables, ()


def _ends_statement(operator: str, commands: list[tuple[str, ...]]) -> bool:
    """`&&` after a test, as in `[ -f x ] && run`, makes one conditional statement."""
    if operator == "&&":
        return not (commands and commands[0][0] in _TESTS)
    return operator in ("\n", ";", "&")


def _statements(script: str) -> Iterator[tuple[str, tuple[tuple[str, ...], ...]]]:
    commands: list[tuple[str, ...]] = []
    words: list[str] = []
    start = None
    end = 0
    blocks = 0
    brackets = 0
    previous = ""
    for token in _TOKEN.finditer(script + "\n"):
        text = token[0]
        if token["blank"] or (text == "\n" and previous in ("&&", "||", "|")):
            continue
        if token["operator"]:
            if words:
                commands.append(tuple(words))
            words = []
            brackets = max(brackets + (text == "(") - (text == ")"), 0)  # a pattern of `case` only closes one
            if blocks <= 0 and not brackets and _ends_statement(text, commands):
                if start is not None and commands:
                    yield script[start : token.end() if text == "&" else end], tuple(commands)
                commands = []
                start = None
                blocks = 0
                previous = ""
                continue
        elif token["word"] and not words and text in _KEYWORDS:
            blocks += (text in _OPENS) - (text in _CLOSES)
        elif token["word"] and not re.fullmatch(r"[\d&]?[<>]+", previous):
            words.append(text)
        if start is None:
            start = token.start()
        end = token.end()
        previous = text
