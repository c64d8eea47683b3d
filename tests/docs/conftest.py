import json
import os
import shlex
import subprocess

import pytest

from evalbot.cli import group
from tests.support.fake_model import fake_model
from tests.support.judging import material, ruling
from tests.support.project import clean_environment


def play(call):
    """A model that repeats its prompt, writes documents, and judges by whether the output holds the reference."""
    if call.schema is None:
        return call.prompt
    if "document" in call.schema["properties"]:
        asked = json.loads(call.prompt)
        return {
            "document": "\n".join([f"Sample {asked['sample']}", *asked["facts"].values()]),
            "facts": {name: {"sentence": text, "quote": text} for name, text in asked["facts"].items()},
        }
    if "answered" in call.schema["properties"]:
        return {"explanation": "Quoted.", "faithfulness": 5, "answered": "do not say" not in call.prompt}
    shown = material(call)
    if "span" in shown:
        return {"explanation": "As I read it.", "entailed": True, "tightness_score": 5}
    return ruling(call, 5 if shown.get("reference", "") in shown["output"] else 1)


@pytest.fixture
def shell(project, monkeypatch, capfd):
    """Runs lines as a reader would type them, in `project`, and gives what the last one printed.

    One whose comment starts with `fails` must exit with 1.
    """

    def run(text):
        printed = ""
        for line in filter(str.strip, text.replace("\\\n", " ").splitlines()):
            words = shlex.split(line, comments=True)
            if words and words[0] == "evalbot" and not {"&&", "|", ">"} & {*words}:  # in this process, for speed
                code = group.main(words[1:], prog_name="evalbot", standalone_mode=False) or 0
            else:
                code = subprocess.run(["bash", "-ec", line], stdin=subprocess.DEVNULL, timeout=120).returncode
            printed = "".join(capfd.readouterr())
            assert code == (1 if "# fails" in line else 0), f"{line}\n{printed}"
            assert "Traceback" not in printed, printed
        return printed

    with fake_model(play) as model:
        wanted = clean_environment(**model.env)
        for name in os.environ.keys() - wanted.keys():
            monkeypatch.delenv(name)
        for name, value in wanted.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(project.root)
        yield run
