import random
import shlex

import pytest

from evalbot.tasks.init.shell import lines, unquoted


@pytest.mark.parametrize(
    ("script", "texts"),
    [
        ("a 'x; y' && b # c\nd \\\n  e", ["a 'x; y'", "b", "d \\\n  e"]),
        ("if a; then\n  b\nfi\nc", ["if a; then\n  b\nfi", "c"]),
        ("case $a in\n x) b;;\nesac; c", ["case $a in\n x) b;;\nesac", "c"]),
        ("[ -f a ] && b\nserve > log 2>&1 &\nc", ["[ -f a ] && b", "serve > log 2>&1 &", "c"]),
        ("cat <<EOF > f\nif it's\nEOF\nb", ["cat <<EOF > f\nif it's\nEOF", "b"]),
        ('a ${{ x || y }} "$(b "c;d")" |\n e', ['a ${{ x || y }} "$(b "c;d")" |\n e']),
    ],
)
def test_a_script_is_cut_at_its_statements(script, texts):
    assert [line.text for line in lines(script)] == texts


def test_cd_moves_the_lines_after_it():
    assert [line.folder for line in lines("a\ncd web && b\ncd ../api\nc", "top")] == ["top", "top/web", "top/api"]


def test_quoted_words_survive_and_no_text_is_refused():
    chance = random.Random(0)
    for _ in range(500):
        words = ["".join(chance.choices("ab '\"\\;|&#()<>\n", k=chance.randint(1, 6))) for _ in range(3)]
        [line] = lines(shlex.join(["run", *words]))
        assert list(map(unquoted, line.commands[0])) == ["run", *words]
        assert all(all(each.commands) for each in lines(" ".join(words)))
