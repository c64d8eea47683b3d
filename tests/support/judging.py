"""Plays the judge."""

import re


def ruling(call, score, explanation="As the rubric says."):
    """A reply that fits the call's schema. `score` is one for all dimensions, or a dict by dimension."""
    return {
        name: {"explanation": explanation, "score": score[name] if isinstance(score, dict) else score}
        for name in call.schema["properties"]
    }


def material(call):
    """What the judge was shown, by block: task, context, reference, output."""
    return {name: text for name, _, text in re.findall(r"<(\w+)-([0-9a-f]{16})>\n(.*?)\n</\1-\2>", call.prompt, re.S)}
