"""Drops that were accepted on pull requests which have been merged since the baseline."""

from collections.abc import Sequence
from dataclasses import replace

from evalbot.gate.acceptance import BreachKeys, Waivers, drop_breach
from evalbot.gate.checks import Check
from evalbot.gate.reference import Reference


def allowing_for(
    merged: Waivers, checks: Sequence[Check], keys: BreachKeys, reference: Reference
) -> tuple[list[Check], BreachKeys]:
    """The checks and keys, adjusted for the drops that were accepted on `merged` pull requests.

    Against the baseline, such a drop stays accepted. Against a live base, which has the drop, it uses up no tolerance.
    Only drops are carried over. A bound, or what was not measured, was accepted for one pull request.
    """
    if not merged:
        return list(checks), keys
    of_suite = BreachKeys(keys.name[:1])
    found = {check: waiver for check in checks if (waiver := merged.get(drop_breach(check, 0, of_suite).key))}
    if reference.is_stored:
        carried = {drop_breach(check, 0, keys).key: waiver for check, waiver in found.items()}
        return list(checks), replace(keys, waivers={**carried, **keys.waivers})
    return [replace(check, accepted_drift=found[check].size) if check in found else check for check in checks], keys
