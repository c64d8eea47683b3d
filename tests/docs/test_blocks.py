"""Every block and command line on the reference pages."""

import json
import re
from pathlib import Path

import pytest
import yaml

from evalbot.files.source import Source
from evalbot.files.yaml import load
from evalbot.gate.rules import Rule
from tests.docs import projects
from tests.docs.pages import BLOCKS, NOT_RUN, PAGES, WALKTHROUGHS, prose, spans
from tests.support.spans import batch, located, span

pytestmark = pytest.mark.slow

REFERENCE = [block for block in BLOCKS if block.page not in WALKTHROUGHS and not block.excused]
OPTIONAL = re.compile(r" \[[^\]]*\]")
PLACEHOLDER = re.compile(rf"\b(?:{'|'.join(projects.PLACEHOLDERS)})\b")


def written_in(language):
    return [block for block in REFERENCE if block.language == language]


def inline_commands(page):
    """Those in running text and tables, as a reader would type them. A command's bare name is only a name."""
    lines = [OPTIONAL.sub("", each) for each in spans(prose(page)) if re.match(r"evalbot \w+ ", each)]
    return [PLACEHOLDER.sub(lambda found: projects.PLACEHOLDERS[found[0]], line) for line in dict.fromkeys(lines)]


def test_no_block_is_passed_over():
    tested, shown_output = ("sh", "yaml", "json", "csv", "python"), "text"
    assert [str(b) for b in REFERENCE if b.language not in (*tested, shown_output)] == []
    assert [str(block) for block in written_in("text") if re.search(r"^(\$ )?evalbot [a-z]+( -|$)", block.text)] == []
    assert [key for key in NOT_RUN if not any(b.page == key[0] and key[1] in b.text for b in BLOCKS)] == []


COMMANDED = sorted(
    {block.page for block in written_in("sh")} | {p for p in PAGES if p not in WALKTHROUGHS and inline_commands(p)}
)


@pytest.mark.parametrize("page", COMMANDED)
def test_commands_run(page, project, shell):
    projects.PROJECTS.get(page, projects.files(projects.SUPPORT))(project)
    blocks = [block for block in REFERENCE if block.page == page]
    project.commit({block.path: block.body for block in blocks if block.path})
    if any(line.startswith("evalbot diff") for line in inline_commands(page)):
        shell("evalbot run --out out")
    for text in [block.text for block in blocks if block.language == "sh"] + inline_commands(page):
        shell(OPTIONAL.sub("", text))


@pytest.mark.parametrize("block", written_in("yaml"), ids=str)
def test_yaml_loads_as_part_of_a_suite(block, project, shell):
    data = load(Source(Path(), str(block)), block.text)
    if "documents" in data or "tightness_score" in block.text:
        project.write(batch("It leaks.", {"a": "It leaks."}, located(a=[span("It leaks.", "It leaks")])))
        project.write({"given.yaml": block.text})
        shell("evalbot generate given.yaml" if "documents" in data else "evalbot calibrate batch --labels given.yaml")
        return
    keys, cases = next((v for k, v in projects.AROUND.items() if re.search(k, block.text, re.M)), ({}, None))
    suite = {key: value for key, value in (yaml.safe_load(projects.SUITE) | keys).items() if value}
    cases = cases.read_text() if isinstance(cases, Path) else json.dumps(cases or [projects.CASE | {"history": []}])
    if isinstance(data, dict):
        text = block.text
    elif all(isinstance(item, dict) and item.keys() <= Rule.model_fields.keys() for item in data):
        text = f"gate:\n{block.text}"
    else:
        text, cases = "", block.text
    given = yaml.safe_load(text) or {}
    if "predictions" in block.text:
        del suite["target"]
        for top in ("batch", "predictions"):
            project.write(batch("It leaks.", {"a": "It leaks."}, located(a=[]), top=f"evals/s/{top}"))
        documents = project.root / "evals/s/predictions/cases/sale/documents"
        (documents / "deed.meta.yaml").rename(documents / "deed.predictions.yaml")
    if "model" in given.get("variants", {}):
        suite["target"] = {"prompt": "prompts/answer.j2"}
    rest = "".join(f"{key}: {json.dumps(value)}\n" for key, value in suite.items() if key not in given)
    project.write(projects.NAMED_FILES | {"evals/s/suite.yaml": text + rest, "evals/s/cases.yaml": cases})
    shell("evalbot validate s")


@pytest.mark.parametrize("block", written_in("csv"), ids=str)
def test_a_table_is_read_as_results(block, project, shell):
    project.write({"results.csv": block.text})
    shell("evalbot diff results.csv results.csv")


@pytest.mark.parametrize("block", written_in("json"), ids=str)
def test_json_parses(block):
    assert json.loads(block.text)


@pytest.mark.parametrize("block", written_in("python"), ids=str)
def test_python_runs(block, project, shell):
    """A script is run. Scorer functions are run by the suite in the block above them."""
    project.commit(projects.SUPPORT)
    if "(output, case)" not in block.text:
        project.write({"script.py": block.text})
        shell("python script.py")
        return
    case = projects.CASE | {"output": {"answer": "Soon", "sources": ["5 days"]}}
    suite = BLOCKS[BLOCKS.index(block) - 1].text
    project.write({"evals/checks.py": block.text, "evals/s/suite.yaml": suite, "evals/s/cases.jsonl": [case]})
    shell("evalbot run s")
