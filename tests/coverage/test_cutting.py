"""How a change is cut into parts, before anything runs."""

import pytest

from evalbot.change.coverage.change import MOST_HUNKS, CutChange, Part
from evalbot.change.hunks import hunks_of


@pytest.fixture
def cut(tmp_path):
    def edited(name, old, new, new_name=None):
        base, head = tmp_path / "base", tmp_path / "head"
        for path, text in ((base / name, old), (head / (new_name or name), new)):
            path.parent.mkdir(exist_ok=True)
            if text is not None:
                path.write_text(text)
        hunks = hunks_of(head / (new_name or name), base / name, base, base / (new_name or name))
        [file] = CutChange.of(hunks, head, base).files
        return file

    return edited


def test_a_new_statement_does_not_pass_for_an_edit_of_the_next_one(cut):
    code = "def f(x):\n{}    # Too long\n    if x > {}:\n        return 0\n"
    file = cut("a.py", code.format("", 5), code.format("    if not x:\n        return 0\n", 6))
    probed = [[part.node.probes[0][:2] for part in parts] for parts in file.parts]
    assert probed == [[("If", 2), ("Return", 3)], [("Constant", 5)]]


@pytest.mark.parametrize(
    ("name", "old", "new", "idle"),
    [
        ("a.ts", "f(1); // one\n", "f(\n  1\n); /* two */\n", True),
        ("a.ts", "/**\n * One\n */\n", "/**\n * Two\n */\n", True),
        ("a.ts", "f();\n", "import { g } from './g';\nf();\n", True),
        ("a.ts", "import { f } from './f';\n", "import { f } from './other';\n", False),
        ("a.ts", "p = `Rules:\n* Never refund.\n`\n", "p = `Rules:\n* Always refund.\n`\n", False),
        ("a.ts", "/* One */ f(1)\n", "/* One */ f(2)\n", False),
        ("a.ts", "x = a\n  * 2\n", "x = a\n  * 3\n", False),
        ("a.ts", "f('now here')\n", "f('nowhere')\n", False),
        ("a.sh", "ls # one\n", "ls # two\n", True),
        ("a.sh", "cat <<END\n# Be kind\nEND\n", "cat <<END\n# Be rude\nEND\n", False),
        ("a.toml", "# One\na = 1\n", "# Two\na = 1\n", True),
        ("a.toml", 'a = """\n# Be kind\n"""\n', 'a = """\n# Be rude\n"""\n', False),
        ("a.yaml", "a: 1 # one\n", "a: 1 # two\n", True),
        ("a.yaml", "a: |\n  # Be kind\n", "a: |\n  # Be rude\n", False),
        ("a.md", "# Be kind\n", "# Be rude\n", False),
    ],
)
def test_comments_are_told_from_text_that_looks_like_them(cut, name, old, new, idle):
    file = cut(name, old, new)
    assert [file.looks_idle(hunk) for hunk in file.hunks] == [idle]


def test_an_import_counts_where_it_moves_a_name_to_another_module(cut):
    a, b, c = "import { f } from './a';\n", "import { g } from './b';\n", "import { f } from './c';\n"
    file = cut("a.ts", a + b, b + c)
    assert [file.looks_idle(hunk) for hunk in file.hunks] == [False, False]


def test_a_module_that_is_only_renamed_counts(cut):
    assert cut("a.py", "a = 1\n", "a = 1\n", "b.py").parts == [[Part()]]


def test_a_deleted_binary_file_is_looked_for_on_the_base(cut):
    assert cut("a.bin", "\0", None).parts == [[Part("base")]]


ODD = {
    "deep.py": "x = " + "-" * 100_000 + "1",
    "codec.py": "# coding: hex\nx = 1",
    "number.py": "x = 0x" + "f" * 6000,
    "sum.py": "x = " + "1 + " * 900 + "1",
    "tags.md": "{{ {% {# ${" * 80_000,
    "slashes.md": "\\" * 900_000,
    "dashes.yaml": "-" * 900_000,
    "quotes.ts": '"' + '\\"' * 400_000,
}


@pytest.mark.parametrize("name", ODD)
def test_an_odd_file_counts_and_takes_no_probes(cut, name):
    file = cut(name, "x = 1\n", ODD[name])
    assert all(file.parts) and not file.probes("head") and not any(map(file.looks_idle, file.hunks))


LARGE = {
    "hunks.py": "".join(f"def f{n}():\n    return {{0}}\n" for n in range(MOST_HUNKS + 1)),
    "words.md": " ".join(f"w{n % 200}{{0}} and" for n in range(50_000)),
    "lines.md": "".join(f"{{0}}x{n}\n" for n in range(3000)),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_very_large_edit_is_not_looked_into(cut, name):
    file = cut(name, LARGE[name].format(1), LARGE[name].format(2))
    assert file.parts == [[Part()]] * len(file.hunks)


def test_a_very_long_list_takes_no_probes(cut):
    code = "def f():\n    return [{}" + ", 0" * 20_000 + "]\n"
    file = cut("a.py", code.format(1), code.format(2))
    assert file.nodes is None and all(file.parts)
