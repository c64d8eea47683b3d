"""Embeddings: how a provider's are checked, and how they are kept."""

import base64
import hashlib
import math
from array import array
from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

from evalbot.files.values import utf8
from evalbot.llm.spec import ModelSpec

Vector = Sequence[float]


def checked(vectors: Any, count: int) -> list[str]:
    """Each vector, packed. Raises `ValueError` unless there are `count` of them, all of finite numbers and one size."""
    try:
        arrays = [array("f", vector) for vector in vectors]
    except (TypeError, OverflowError):
        raise ValueError("they are not lists of numbers") from None
    if len(arrays) != count:
        raise ValueError(f"it gave {len(arrays):,} for {count:,} texts")
    if len({len(each) for each in arrays}) > 1 or not all(each and math.isfinite(sum(each)) for each in arrays):
        raise ValueError("they are empty, differ in size or are not finite")
    return [base64.b64encode(each).decode() for each in arrays]


def unpacked(text: str) -> Vector:
    """A new vector is read from its packed form too, so that one from the cache gives the very same score."""
    return array("f", base64.b64decode(text))


def key_of(spec: ModelSpec, where: str | None, text: str) -> bytes:
    return hashlib.sha256(to_json(["embedding", spec.provider, where, spec.name, spec.function, utf8(text)])).digest()
