"""Keeps secrets from users' code where they are GitHub's, and from all that evalbot shows or stores.

Whoever learns of variables calls `hide`, and whoever takes in foreign text calls `redacted` before cutting it. An
output is the exception: it must be scored as it is, and a scorer may quote a part of it. So a long secret is also
recognised by its pieces.
"""

import os
import re
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast
from urllib.parse import quote, quote_plus, unquote

T = TypeVar("T")

MASK = "***"
_SHORTEST = 8
_LONG = 20
_SECRET_NAME = re.compile(
    r"(?i)(KEYS?|TOKENS?|SECRETS?|PASS(WORDS?|WD|PHRASE|CODE)|(?<!BY)(?<!COM)PASS|CREDENTIALS?|CREDS"
    r"|(^|[_.-])(AUTH|AUTHORIZATION|BEARER|COOKIES?|DSN|JWT|PAT|SALT)|[_.-]PWD?)($|[_.\d-])|WEBHOOK(_URL)?$"
)
_HARMLESS_NAME = re.compile(
    r"(?i)^GIT_CONFIG_KEY|^cases\.|MAX\w*_TOKENS$|(?<!WEBHOOK)_(FILE|PATH|DIR|URL|NAME|TYPE|ENV|SOCK|MODE|METHOD)$"
)
_SECRET_INSIDE = re.compile(
    r"://(?:[^/:@\s]*:([^/\s]+)|([^/:@\s]{20,}))@"  # a URL's password, or a token in place of its user
    r"|(?i:key|token|secret|password|pwd|sig)=([^\s;&,'\"$][^\s;&,'\"]*)"
    r"|(?i:key|token|secret|password)[\"']?: *[\"']?([^\s;&,'\"$][^\s;&,'\"]*)"  # in JSON, YAML or a header
    r"|\b(?:Bearer|Basic)(?: |%20)([\w.+/=~-]{16,})"
    r"|\b((?:sk-|gsk_|hf_|gh[pousr]_|github_pat_|xox[a-z]-|AIza)[\w-]{20,})"
    r"|PRIVATE KEY-----([^-]+)-----END"
)
_VALUE = re.compile(r"""[:=] *"?((?=[\w.+/~-]*\d)[\w.+/=~-]+)(?=[",;\n]|$)""")
"""A value in JSON or in a header that has a digit, as a key does and a word such as `service_account` does not."""
_PIECE = re.compile(r"(?=[\w+=-]{0,11}[0-9A-Z])[\w+=-]{12}", re.ASCII)
"""Twelve characters that ordinary text is unlikely to hold."""
_WITHHELD = re.compile(
    r"(GITHUB|GH)(_ENTERPRISE)?_TOKEN|ACTIONS_(RUNTIME|ID)_TOKEN.*|GITHUB_(ENV|OUTPUT|PATH|STATE|STEP_SUMMARY)"
    r"|INPUT_(GITHUB.TOKEN|ANTHROPIC.API.KEY)"
)

_hidden: set[str] = set()


class _Probe(NamedTuple):
    """Text to look for. Where it is found, as much of `whole` as surrounds it is masked too."""

    text: str
    whole: str
    offset: int = 0


def withheld(name: str) -> bool:
    """Whether a variable would let a pull request's code act as the workflow."""
    return _WITHHELD.fullmatch(name) is not None


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _HARMLESS_NAME.search(name)


def hide(variables: Mapping[str, str], required: Collection[str] = ()) -> None:
    """From now on mask the secrets among these variables, as those of the environment are. `required` names more."""
    if found := set(_secrets(variables, required)) - _hidden:
        _hidden.update(found)
        _probes.cache_clear()


def secrets_in(variables: Mapping[str, str]) -> set[str]:
    """What would be masked of these variables."""
    return set(_secrets(variables))


def redacted(value: T, dump: Callable[[T], bytes] | None = None) -> T:
    """A copy of text, a JSON value or a record, with each secret masked. `dump` gives JSON that the value keeps."""
    probes = _probes()
    if probes and not isinstance(value, str):
        from pydantic_core import to_json

        text = dump(value) if dump else to_json(value)  # much quicker than the walk, which is rarely needed
        probes = [probe for probe in probes if to_json(probe.text)[1:-1] in text]
    return cast(T, _walked(value, probes)) if probes else value


def _secrets(variables: Mapping[str, str], required: Collection[str] = ()) -> Iterator[str]:
    for name, value in variables.items():
        found = [part for groups in _SECRET_INSIDE.findall(value) for part in groups]
        found += [unquote(part) for part in found]
        if name in required or is_secret_name(name):
            found += [value, *re.split(r"[\n,;]", value), *_VALUE.findall(value)]
        elif name.upper().endswith(("HEADER", "HEADERS")):
            found += _VALUE.findall(value)
        # A byte that is no text reaches evalbot as U+FFFD.
        texts = (os.fsencode(part).decode(errors="replace").strip() for part in found)
        yield from (text for text in texts if len(text) >= _SHORTEST)


@cache
def _probes() -> list[_Probe]:
    probes: set[_Probe] = set()
    for secret in _hidden.union(_secrets(os.environ)):
        for whole in _encodings(secret):
            pieces = [found for found in _PIECE.finditer(whole) if len(secret) >= _LONG and len(set(found[0])) > 4]
            step = 1 if whole == secret else 3  # enough for each line of wrapped Base64
            probes.update(
                [_Probe(found[0], whole, found.start()) for found in pieces[::step]] or [_Probe(whole, whole)]
            )
    return list(probes)


def _encodings(secret: str) -> set[str]:
    """As it is written in JSON, Python, a shell, HTML, a URL, hexadecimal and Base64."""
    import html
    import json

    data = secret.encode()
    spelt = {json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1], repr(secret)[1:-1]}
    spelt |= {json.dumps(secret)[1:-1].replace("/", r"\/"), repr(data)[2:-1], secret.replace("'", "'\"'\"'")}
    spelt |= {html.escape(secret), quote(secret), quote(secret, safe=""), quote_plus(secret), data.hex()}
    # Base64 works in threes, so what stands before the secret, as in `user:password`, decides how it reads.
    for lead in range(3):
        start = -(-lead * 4 // 3)
        end = (lead + len(data)) * 4 // 3
        spelt |= {encode(bytes(lead) + data)[start:end].decode() for encode in (b64encode, urlsafe_b64encode)}
    return spelt | {secret}


def _walked(value: Any, probes: Sequence[_Probe]) -> Any:
    if isinstance(value, str):
        return _masked(value, probes)
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(_walked(item, probes) for item in value)
    if isinstance(value, dict):
        return {_walked(key, probes): _walked(item, probes) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: _walked(getattr(value, f.name), probes) for f in fields(value)})
    return value


def _masked(text: str, probes: Sequence[_Probe]) -> str:
    parts = []
    shown_from = 0
    for start, end in sorted(span for probe in probes if probe.text in text for span in _spans(text, probe)):
        if start >= shown_from:
            parts += [text[shown_from:start], MASK]
        shown_from = max(shown_from, end)
    return "".join(parts) + text[shown_from:]


def _spans(text: str, probe: _Probe) -> Iterator[tuple[int, int]]:
    before, after = probe.whole[: probe.offset], probe.whole[probe.offset :]
    for at in (found.start() for found in re.finditer(re.escape(probe.text), text)):
        left = _agreeing(before[::-1], text[max(0, at - len(before)) : at][::-1])
        yield at - left, at + _agreeing(after, text[at : at + len(after)])


def _agreeing(first: str, second: str) -> int:
    """How many characters they have in common at their start."""
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071 - texts, not paths
