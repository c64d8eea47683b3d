"""What came of a question, and the key under which it is shared and stored."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError
from pydantic_core import to_json

from evalbot.calls import EARLIER_RUN
from evalbot.files.validation import adapter
from evalbot.files.values import utf8
from evalbot.llm.base import Question
from evalbot.llm.spec import ModelSpec
from evalbot.llm.tokens import Tokens
from evalbot.options import function_files


@dataclass(frozen=True, slots=True)
class ModelReply:
    """A model's text, or why there is none. It holds tokens and not dollars, so that a reuse has today's price."""

    text: str = ""
    calls: tuple[Tokens, ...] = ()
    seconds: float = 0.0
    error: str | None = None
    fault: bool = False
    rejected: bool = False
    run: str = EARLIER_RUN

    def dump(self) -> bytes:
        return adapter(ModelReply).dump_json(self, exclude_defaults=True)

    @classmethod
    def load(cls, stored: bytes | None) -> Self | None:
        try:
            return adapter(cls).validate_json(stored) if stored else None
        except ValidationError:
            return None


def key_of(spec: ModelSpec, where: str | None, question: Question[Any]) -> bytes:
    """A hash of all that decides a reply. `where` is the server's address, or the function's code."""
    prompt = question.prompt
    model = [spec.provider, where, spec.name, spec.function, spec.max_tokens, spec.temperature, spec.effort]
    # The schema's keys stay in their order, which is the order that the model writes in.
    asked: list[Any] = [model, prompt.system and utf8(prompt.system), utf8(prompt.text), prompt.schema, question.draw]
    if prompt.earlier:
        asked.append({"earlier": [(role, utf8(content)) for role, content in prompt.earlier]})
    if prompt.files:
        asked.append({"files": [file.sha256 for file in prompt.files]})
    return hashlib.sha256(to_json(asked)).digest()


def code_of(root: Path, reference: str) -> str | None:
    """A hash of the function's file and of those that it imports; None if the checkout does not hold it."""
    from evalbot.files.imports import with_imports

    try:
        files = [root / name for name in sorted(with_imports(root, function_files(reference)))]
        return " ".join(hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file()) or None
    except OSError:
        return None
