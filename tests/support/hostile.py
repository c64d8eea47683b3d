"""Text that tries to be more than text, and checks on what a report made of it."""

import re
from html.parser import HTMLParser

from tests.support.screenshot import to_html

PIECES = [
    "|", "\\|", "\\", "`", "``", "```", "`" * 90, "`" * 300, "~~~", "\n", "\n\n", "\r", "\r\n",
    "<b>", "<img src=x>", "</details>", "</summary>", "</code>", "<script>", "<!-- evalbot -->", "<!--",
    "<", ">", "\t", " ", "    ", "===", ":-",
    "![a](https://e.test/a.png)", "[a](https://e.test)", "[a]: https://e.test", "[^1]", "[ ] ", "[", "]", "!",
    "https://e.test", "www.e.test", "a@e.test", "@name", "@", "#12", "GH-12", "#", "# ", ":tada:", ":",
    "$x$", "$$", "*", "**", "_", "__", "~", "&amp;", "&#64;name", "&", "- ", "+ ", "1. ", "1)", "---",
    "::error::", "\n::error::x", "\n  ::stop-commands::x", "##[error]", "#\u200d#[error]", "[red]", "[/]",
    "\x1b[31m", "\x1b]0;x\x07", "\x00", "\x85", "\u2028", "\u202e", "\u200b", "\xa0", "\ud800",
    "a", "word", "7", "é", "字", "🔥", ".", "-",
]  # fmt: skip
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# What GitHub looks for outside code once the markdown is rendered.
REFERENCES = re.compile(r"(?<![A-Za-z0-9])@[A-Za-z0-9]|#[0-9]|\bGH-[0-9]|(?<![A-Za-z0-9]):tada:|\$", re.ASCII)


def hostile(random, most=8):
    return "".join(random.choices(PIECES, k=random.randint(1, most)))


def in_order(body, *parts):
    return re.search(".*".join(map(re.escape, parts)), body, re.DOTALL)


def acts_in_log(output):
    commands = [line for line in output.splitlines() if line.lstrip().startswith("::")]
    return commands + CONTROLS.findall(output) + re.findall(r"##\[", output.replace("\u200d", ""))


class Rendered(HTMLParser):
    """Markdown after cmark-gfm: its `tags` in order, its `text`, and whatever GitHub would make `live`."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text, self.live, self._open = [], "", [], []
        self.feed(to_html(markdown))
        self.close()
        self.text = self.text.replace("\u200b", "")

    def handle_starttag(self, tag, attrs):
        self._open.append(tag)
        if tag != "span":
            self.tags.append(tag)

    def handle_endtag(self, tag):
        if self._open.pop() != tag:
            self.live.append(f"</{tag}>")

    def handle_comment(self, data):
        self.live.append(data)

    def handle_data(self, data):
        self.text += data
        if not {"code", "span"} & set(self._open):
            self.live += REFERENCES.findall(data)
