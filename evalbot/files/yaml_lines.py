"""Finds the line on which a value stands in YAML or JSON."""

from collections.abc import Sequence

import yaml

Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
"""PyYAML's parser in C, where that is installed."""


def line_of(text: str, keys: Sequence[str | int]) -> int:
    """The line of the value that `keys` lead to in YAML or JSON, or of the nearest one around it."""
    try:
        node = yaml.compose(text, Parser)
    except yaml.YAMLError:
        return 1
    line: int = node.start_mark.line if node else 0
    for step in keys:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == step:
                    node = value
                    line = key.start_mark.line
    return line + 1
