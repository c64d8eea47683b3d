"""Files that count though they look as if they had no part in a suite, and files with odd names."""

import os

import pytest

from tests.coverage.test_targets import NEW, OLD, change, statuses
from tests.support.suites import suite

SAME = {"logic.py": OLD}


def test_a_module_that_the_app_shares_with_a_scorer_counts(project):
    scorer = "import limits\ndef score(output, case):\n    return {}\n"
    base = {"app.py": "from limits import N\nanswer = lambda text: text[:N]", "limits.py": "N = 5"}
    head = {**SAME, "limits.py": "N = 6", "scorer.py": scorer.format("not False")}
    change(project, base | {"scorer.py": scorer.format(True)}, head, suite(scorers="[python: scorer.py:score]"))
    assert statuses(project.evalbot("compare")) == [("limits.py", 1, "unknown")]


def test_docs_that_setup_reads_count_but_its_readme_does_not(project):
    spec = suite("setup: cat README.md docs/a.md > /dev/null", target="{python: logic.py:reply}")
    names = ["README.md", "docs/a.md", "docs/b.md"]
    change(project, dict.fromkeys(names, "a"), SAME | dict.fromkeys(names, "b"), spec)
    assert statuses(project.evalbot("compare")) == [("docs/a.md", 1, "unknown")]


def test_a_folder_that_is_named_like_site_packages_is_the_apps(project):
    app = "import runpy\nN = runpy.run_path('our-packages/limits.py')['N']\nanswer = lambda text: text[:N]"
    base = {"app.py": app, "our-packages/limits.py": "N = 5"}
    change(project, base, {**SAME, "our-packages/limits.py": "N = 6"}, suite())
    assert statuses(project.evalbot("compare")) == [("our-packages/limits.py", 1, "unknown")]


def test_a_name_that_is_not_utf_8_is_shown_with_an_escape_also_from_a_shard(project, tmp_path):
    name = os.fsdecode(b"caf\xe9")
    base = {"app.py": f"from importlib import import_module\nanswer = import_module({name!a}).reply", f"{name}.py": OLD}
    change(project, base, {**SAME, f"{name}.py": NEW}, suite())
    project.evalbot("compare", "--shard", "1/1").out.rename(tmp_path / "shards-1")
    found = statuses(project.evalbot("compare", "--merge", tmp_path))
    assert found == [("caf\\xe9.py", 2, "reached"), ("caf\\xe9.py", 5, "unreached")]


@pytest.mark.parametrize("ending", ["raise GeneratorExit", "sys.exit('Gave up')"])
def test_a_script_ends_as_it_would_without_probes(project, ending):
    main = f"\n    import atexit, sys\n    atexit.register(print, 'Done', file=sys.stderr)\n    {ending}\n"
    change(project, {"logic.py": OLD + main}, {"logic.py": NEW + main}, suite(target="{command: python logic.py}"))
    runs = [project.evalbot("compare", "--set", f"coverage={on}") for on in ("true", "false")]
    on, off = (run.suite["head"]["rows"][0]["error"] for run in runs)
    assert on == off and "Done" in on


def test_a_sample_of_settings_is_left_out_and_files_with_no_suffix_are_not_of_one_kind(project):
    app = "open('VERSION').read()\nanswer = str"
    names = [".env.example", "Dockerfile"]
    change(
        project, {"app.py": app, "VERSION": "1"} | dict.fromkeys(names, "a"), SAME | dict.fromkeys(names, "b"), suite()
    )
    assert statuses(project.evalbot("compare")) == [("Dockerfile", 1, "unknown")]


def test_a_shards_file_holds_no_secret_from_the_name_of_a_file_that_was_read(project):
    secret = "sk-made-up-0123456789abcdefghij"
    app = """
        import os, pathlib
        def answer(text):
            cached = pathlib.Path(os.environ["SHOP_API_KEY"] + ".tmp")
            cached.write_text(text)
            return cached.read_text() and text
    """
    change(project, {"app.py": app, ".gitignore": "*.tmp"}, {}, suite())
    out = project.evalbot("compare", "--shard", "1/1", SHOP_API_KEY=secret).out
    written = "".join(file.read_text() for file in out.rglob("*.json"))
    assert "app.py" in written and secret not in written
