"""What a suite or a case asks of a generated program."""

import re
import shlex
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from evalbot.files.values import utf8
from evalbot.options import TEXT, Label, Many, Options, ShortForms, Text
from evalbot.process.child import TAIL_BYTES

_SHELL_WORD = re.compile(r"&&?|\|\|?|;|<|\d?>.*")


def _words(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        words = shlex.split(value)
    except ValueError:
        raise ValueError("has a quote that is not closed") from None
    if operator := next(filter(_SHELL_WORD.fullmatch, words), None):
        raise ValueError(f"is not given to a shell, so `{operator}` would be an argument. Write `sh -c '...'`")
    return words


def _argument(value: str) -> str:
    if "\0" in value:
        raise ValueError("cannot hold a NUL character")
    return value


def _file(value: str) -> str:
    path = PurePosixPath(_argument(value))
    if path.is_absolute() or ".." in path.parts or not path.name:
        raise ValueError(f"must be a name inside the program's folder, such as `main.py`, not `{value}`")
    return value


def _pattern(value: str) -> str:
    try:
        re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"has `{value}`, which is not a regular expression: {error}") from None
    return value


def _kept_whole(value: str) -> str:
    if len(utf8(value)) > TAIL_BYTES:
        raise ValueError(f"is over the limit of {TAIL_BYTES:,} bytes")
    return value


Argument = Annotated[Label, AfterValidator(_argument)]
Command = Annotated[list[Argument], Field(min_length=1), BeforeValidator(_words), ShortForms(lambda full: [TEXT, full])]
File = Annotated[str, AfterValidator(_file)]
Pattern = Annotated[Text, AfterValidator(_pattern)]


class ProgramRun(Options):
    name: Label | None = None
    args: Many[Argument] = Field(default_factory=list)
    stdin: str = ""
    stdout: str
    stderr: Annotated[str, AfterValidator(_kept_whole)] = ""


class Demands(Options):
    patterns: Many[Pattern] = Field(default_factory=list)
    runs: Many[ProgramRun] = Field(default_factory=list)
