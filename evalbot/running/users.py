"""Who plays the user in a conversation. That is the yardstick whose case it is, whichever side answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from evalbot.calls import Call
from evalbot.conversation.spec import ConversationSpec, is_simulated
from evalbot.llm.routes import Host
from evalbot.suite.model import Suite

if TYPE_CHECKING:
    from evalbot.conversation.talk import Rules


@dataclass
class _User:
    spec: ConversationSpec
    host: Host
    """The checkout whose function plays the user, if one does."""

    @cached_property
    def identity(self) -> str:
        from evalbot.conversation.user import identity

        return identity(self.spec, self.host.root)


class SimulatedUsers:
    def __init__(self) -> None:
        self._by_yardstick: dict[str, _User] = {}

    def __bool__(self) -> bool:
        """Whether any yardstick has conversations."""
        return bool(self._by_yardstick)

    def add(self, yardstick: str, suite: Suite, host: Host) -> None:
        if suite.spec.conversation:
            self._by_yardstick[yardstick] = _User(suite.spec.conversation, host)

    def rules(self, call: Call) -> "Rules | None":
        """None for a call that is no conversation."""
        user = self._by_yardstick.get(call.yardstick)
        if not user:
            return None
        from evalbot.conversation.talk import Rules

        return Rules(user.spec, user.host)

    def identity(self, call: Call) -> str | None:
        """What tells apart the users whom two yardsticks may give to one case."""
        user = self._by_yardstick.get(call.yardstick)
        if not user:
            return None
        return user.identity if is_simulated(call.case.input) else "scripted"
