"""A suite before it is written."""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

SCHEMA_FILE = "suite.schema.json"


@dataclass
class NewSuite:
    name: str
    keys: dict[str, Any]
    """Those of `suite.yaml`."""
    files: dict[str, str] = field(default_factory=dict)
    """What goes beside it, by name."""
    secrets: list[str] = field(default_factory=list)
    host: str | None = None
    """Why it cannot run in the container."""
    notes: list[str] = field(default_factory=list)
    ready: bool = True
    """False while the cases have to be filled in."""

    def suite(self) -> str:
        keys = {key: value for key, value in self.keys.items() if value}
        if self.secrets and "prompt" not in keys["target"]:  # the project's own code calls a model
            keys["proxy"] = True
        lines = [f"# yaml-language-server: $schema=../{SCHEMA_FILE}\n"]
        for key, value in keys.items():  # a list takes one line, however long it is
            lines.append(f"{key}: {_dump(value, flow=True)}" if isinstance(value, list) else _dump({key: value}))
        return "".join(lines)


def cases_file(heading: str, cases: list[dict[str, Any]]) -> dict[str, str]:
    return {"cases.yaml": f"# {heading}\n{_dump(cases)}"}


def chained(*lines: str | None) -> str:
    return " && ".join(filter(None, lines))


def slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", text.lower())[:5])[:40]


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Versions of YAML disagree on which bare words are numbers, such as `1e3`."""
        return self.represent_scalar("tag:yaml.org,2002:str", data, '"' if re.match(r"[-+.\d]", data) else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def _dump(value: Any, flow: bool = False) -> str:
    return yaml.dump(value, Dumper=_Dumper, default_flow_style=flow, sort_keys=False, allow_unicode=True, width=10**9)
