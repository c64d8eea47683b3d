import random

import pytest

from evalbot.github.events import command_in


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("/eval rerun", "rerun"),
        ("/eval", ""),
        ("Looks flaky.\r\n/eval  rerun \r\nThanks", "rerun"),
        ("> /eval help\n\n/eval rerun", "rerun"),
        ("```\n/eval help\n```\n/eval rerun\n/eval help", "rerun"),
        ("A stray ` mark.\n\n/eval accept the `new` model", "accept the `new` model"),
        ("Try /eval rerun", None),
        ("/evaluate rerun", None),
        ("> They said:\n/eval rerun", None),
        ("    /eval rerun", None),
        ("`/eval rerun`", None),
        ("Type `\n/eval rerun\n`", None),
        ("````md\n```\n\n/eval rerun\n````", None),
        ("~~~ `x`\n\n/eval rerun", None),
        ("<!--\n/eval rerun\n-->", None),
        ("<pre>\n/eval rerun\n</pre>", None),
        ("<!-- evalbot: evalbot -->\n/eval rerun", None),
    ],
)
def test_a_command_starts_a_line_of_the_authors_own_prose(body, words):
    assert command_in(body) == words


def test_what_github_shows_as_a_quote_or_a_block_of_code_is_never_a_command():
    cmarkgfm = pytest.importorskip("cmarkgfm")
    rng, lines = random.Random(1), ["", "", "text", "> quote", "```", "````", "~~~", " ```sh", "a ` b", "    code"]
    commands = 0
    for _ in range(3000):
        body = "\n".join([*rng.choices(lines, k=rng.randrange(6)), "/eval rerun", *rng.choices(lines, k=2)])
        if command_in(body):
            commands += 1
            before = cmarkgfm.github_flavored_markdown_to_html(body).partition("/eval rerun")[0]
            for tag in ("pre", "blockquote"):
                assert before.count(f"<{tag}") == before.count(f"</{tag}"), body
    assert commands > 500
