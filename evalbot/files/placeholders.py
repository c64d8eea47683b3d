"""`${NAME}` and `${NAME:-default}`."""

import re
from collections.abc import Callable, Mapping

from evalbot.errors import Unmeasured

PLACEHOLDER = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
"""Its groups: a second `$` that makes it plain text, the name, and the default."""
OF_A_SIDE = ("EVALBOT_PORT", "EVALBOT_SIDE")

_ANY = re.compile(rf"{PLACEHOLDER.pattern}|\$({'|'.join(OF_A_SIDE)})\b")


def expanded(text: str, variables: Mapping[str, str], wrap: Callable[[str], str] = str) -> str:
    """The text with one side's variables. evalbot's own need no braces."""

    def lookup(found: re.Match[str]) -> str:
        escaped, name, default, bare = found.groups()
        if escaped:
            return wrap(found[0][1:])
        value = variables.get(name or bare, "").strip() or default
        if value is None:
            raise Unmeasured(f"`{name or bare}` is not set. Set it, or have `start` write it to `$EVALBOT_ENV`.")
        return wrap(value)

    return _ANY.sub(lookup, text)
