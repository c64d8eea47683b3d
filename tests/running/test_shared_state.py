"""What the sides must not share, such as a cache, and what they should, such as the order of sets."""

import pytest

from tests.support.suites import qa

KEEPS = """
    import pathlib
    saved = pathlib.Path.home() / ".tone"
    {when}saved.write_text("{tone}")
    def answer(text): return text if saved.read_text() != "rude" else "no"
"""
ECHO = "def answer(text): return text"
ONCE = "if not saved.exists(): "
SERIAL = "concurrency: 1\nsides: serial"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return str(tmp_path / "home")


@pytest.mark.slow
@pytest.mark.parametrize("more", [SERIAL, "concurrency: 1"], ids=["serial", "parallel"])
def test_a_file_under_home_does_not_answer_for_the_other_side_or_the_next_run(project, home, more):
    project.commit(qa(KEEPS.format(when=ONCE, tone="kind"), more))
    project.branch({"app.py": KEEPS.format(when=ONCE, tone="rude")})
    for _ in range(2):
        outcome = project.evalbot("compare", HOME=home)
        assert (outcome.code, "`~/.tone`, outside the repository" in outcome.comment) == (3, True)
    assert project.evalbot("compare", "--set", "start=rm -f ~/.tone", "--set", "sides=serial", HOME=home).code == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("when", "more", "code"),
    [("test -e ~/.tone ||", SERIAL, 3), ("test -e ~/.tone ||", "", 3), ("", SERIAL, 1)],
    ids=["serial", "parallel", "written anew"],
)
def test_nor_does_one_that_a_shell_script_keeps(project, home, when, more, code):
    script = f'{when} cp rules "$HOME/.tone"\nsed -f "$HOME/.tone"'
    project.commit(qa(more=more, target="{command: sh ask.sh}") | {"ask.sh": script, "rules": "#"})
    project.branch({"rules": "s/q/x/", "ask.sh": f"{script} # edited"})
    assert [project.evalbot("compare", HOME=home).code for _ in range(2)] == [code, code]


def test_a_file_that_each_side_writes_before_it_reads_is_its_own(project, home):
    project.commit(qa(KEEPS.format(when="", tone="kind"), SERIAL))
    project.branch({"app.py": KEEPS.format(when="", tone="warm")})
    assert [project.evalbot("compare", HOME=home).code for _ in range(2)] == [0, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "code"),
    [("", 0), ("*['list'][1:]", 0), ("'~/.cache/bot'", 3)],
    ids=["its own place", "a bare word", "the app's"],
)
def test_a_librarys_cache_counts_only_where_the_app_names_it(project, tmp_path, home, folder, code):
    (library := tmp_path / "site-packages").mkdir()
    (library / "fonts.py").write_text(
        "import pathlib\n"
        "def load(folder='~/.cache/list'):\n"
        "    file = pathlib.Path(folder).expanduser() / 'list'\n"
        "    file.parent.mkdir(parents=True, exist_ok=True)\n"
        "    return file.read_text() if file.exists() else file.write_text('serif')\n"
    )
    text = f"import fonts, os\nfonts.load({folder})\nprint(1, file=open(os.environ['HOME'] + '/calls', 'a'))\n{ECHO}"
    project.commit(qa(text, SERIAL))
    project.branch({"app.py": text + "\n# edited"})
    assert project.evalbot("compare", HOME=home, PYTHONPATH=str(library)).code == code


@pytest.mark.slow
@pytest.mark.parametrize(("edited", "code"), [("tone.txt", 3), ("app.py", 0)])
def test_what_setup_writes_under_home_counts_if_it_comes_from_an_edited_file(project, home, edited, code):
    files = {
        "save.py": "import os, shutil\nshutil.copy('tone.txt', os.environ['HOME'])",
        "tone.txt": "# kind",
        "app.py": f"import os\nopen(os.environ['HOME'] + '/tone.txt').read()\n{ECHO}",
    }
    project.commit(qa(more="setup: python save.py") | files)
    project.branch({edited: files[edited] + "\n# edited"})
    assert project.evalbot("compare", HOME=home).code == code


INDEX = {
    "app.py": """
        import sqlite3
        def answer(text): return " ".join(w for [w] in sqlite3.connect("index.db").execute(FIND, [text]))
        FIND = "SELECT DISTINCT w FROM t WHERE w = ?"
    """,
    "words": "q0 q1 q2 q3",
    ".gitignore": "index.db",
}
BUILD = """
    import sqlite3
    with sqlite3.connect("index.db") as db:
        db.executescript("CREATE TABLE IF NOT EXISTS t (w); {}")
        db.executemany("INSERT INTO t VALUES (?)", zip(open("words").read().split()))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("empty", "words", "code"),
    [
        ("DELETE FROM t", "q0 q1 q2 q3 q4", 0),
        ("DELETE FROM t", "q0", 1),
        ("DROP TABLE t; CREATE TABLE t (w)", "q0", 1),
        ("", "q0", 3),
        ("DELETE FROM t WHERE w = 1", "q0", 3),
        ("-- DROP TABLE t", "q0", 3),
    ],
)
def test_an_index_that_start_builds_anew_is_no_leftover_but_one_that_it_adds_to_is(project, empty, words, code):
    project.commit(qa(more="start: python build.py") | INDEX | {"build.py": BUILD.format(empty)})
    project.evalbot("run")
    project.branch({"words": words})
    assert project.evalbot("compare").code == code


@pytest.mark.slow
@pytest.mark.parametrize(("build", "code"), [("sort words", 1), ("touch index; sort -u words index", 3)])
def test_so_is_a_file_that_another_language_builds(project, build, code):
    files = qa(
        "def answer(text): return text * (text in open('index').read())", f"start: {build} > new && mv new index"
    )
    project.commit(files | {"words": "q0\nq1\nq2\nq3\n", ".gitignore": "index"})
    project.evalbot("run")
    project.branch({"words": "q0\nq4\n"})
    assert project.evalbot("compare").code == code


def test_a_database_that_is_opened_by_its_address_is_seen_too(project, home):
    code = """
        import os, sqlite3
        db = sqlite3.connect(f"file:{os.environ['HOME']}/bot.db?mode=rwc", uri=True, isolation_level=None)
        db.execute("CREATE TABLE IF NOT EXISTS tone AS SELECT 'kind'")
        def answer(text): return text if db.execute("SELECT * FROM tone").fetchone() == ("kind",) else "no"
    """
    project.commit(qa(code, SERIAL))
    project.branch({"app.py": code.replace("SELECT 'kind'", "SELECT 'rude'")})
    assert project.evalbot("compare", HOME=home).code == 3


@pytest.mark.parametrize("given", ["", "77"])
def test_both_sides_get_one_hash_seed_for_each_start(project, tmp_path, given):
    log = "echo $PYTHONHASHSEED >> $LOGS/$EVALBOT_SIDE-"
    target = f"{{command: '{log}target; sed -f rules'}}"
    project.commit(qa(more=f"start: {log}start", target=target) | {"rules": ""})
    project.branch({"rules": "s/1/x/"})
    assert project.evalbot("compare", LOGS=str(tmp_path), PYTHONHASHSEED=given).code == 1
    names = ("head-start", "base-start", "head-target", "base-target")
    seeds = [list(dict.fromkeys((tmp_path / name).read_text().split()))[:2] for name in names]
    assert seeds == [["77"] if given else ["1", "2"]] * 4
