"""Another revision's copy of a suite, made ready to be compared with the head's."""

from dataclasses import replace

from evalbot.errors import Unmeasured
from evalbot.running.revision import Tree
from evalbot.suite.differences import is_swap
from evalbot.suite.model import Suite


def counterpart_in(tree: Tree, head: Suite) -> Suite:
    """Raises `EvalbotError` unless the tree has the suite, and can run its own code for it."""
    if tree.layout.failure:
        raise tree.layout.failure
    found = tree.counterpart(head.folder)
    if not found:
        raise Unmeasured("It does not have the suite.")
    own = tree.loader.load(*found)
    if mismatch := kinds_differ(own, head):
        raise mismatch
    if share_one_server(own, head):
        raise Unmeasured("It calls the same server as every other commit. Run the server with `start`.")
    return with_heads_label(own, head)


def kinds_differ(base: Suite, head: Suite) -> Unmeasured | None:
    """Another tool's results cannot be compared with those of a suite's own cases."""
    return None if bool(base.tool) == bool(head.tool) else Unmeasured("Only one side has a `results` target.")


def share_one_server(base: Suite, head: Suite) -> bool:
    """Whether both sides call the same server, and so the same code."""
    return not (head.spec.start or base.spec.start) and head.target.shares_server(base.target)


def with_heads_label(base: Suite, head: Suite) -> Suite:
    """Where each side has one variant, as when a model is swapped, the base's goes by the label of the head's."""
    if head.tool or base.tool or not is_swap(base, head):
        return base
    [old], [new] = base.variants, head.variants
    # The base's rules on its one variant hold for the one that takes its place.
    gate = [rule.model_copy(update={"variant": []}) for rule in base.spec.gate]
    return replace(base.but(gate=gate), variants=[replace(old, label=new.label)])
