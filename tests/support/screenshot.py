"""Shows a comment roughly as GitHub would: `python -m tests.support.screenshot comment.md out.png [--open]`.

Layout only: GitHub's mentions, alerts and sanitiser are not here. Needs chromium.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cmarkgfm import github_flavored_markdown_to_html
from cmarkgfm.cmark import Options

WIDTH = 900
GITHUB_CSS = Path(__file__).parents[2] / ".tools/node_modules/github-markdown-css/github-markdown-light.css"
FALLBACK_CSS = """
body { font-family: sans-serif; line-height: 1.5; color: #1f2328 }
h2 { border-bottom: 1px solid #d1d9e0 }
table { border-collapse: collapse; margin: 16px 0 }
td, th { border: 1px solid #d1d9e0; padding: 6px 13px }
code { background: #f0f1f2; border-radius: 6px; font-size: 85%; padding: .2em .4em }
pre { background: #f6f8fa; padding: 16px; overflow: auto }
pre code { background: none; padding: 0 }
blockquote { margin: 0; padding: 0 1em; border-left: 4px solid #d1d9e0; color: #59636e }
"""
FRAME_CSS = """
body { margin: 0; padding: 12px; background: white }
article.markdown-body { font-size: 14px; padding: 16px; border: 1px solid #d1d9e0; border-radius: 6px }
"""
CHROMIUM_FLAGS = [
    "--headless", "--no-sandbox", "--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
]  # fmt: skip


def to_html(markdown):
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_HARDBREAKS | Options.CMARK_OPT_FOOTNOTES
    return github_flavored_markdown_to_html(markdown, options=options)


def screenshot(markdown, picture, unfold=False):
    chromium = shutil.which("chromium") or sys.exit("chromium is not installed")
    css = GITHUB_CSS.read_text() if GITHUB_CSS.is_file() else FALLBACK_CSS
    body = to_html(markdown).replace("<details>", "<details open>" if unfold else "<details>")
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "comment.html")
        page.write_text(
            f"<!doctype html><meta charset=utf-8><style>{css}{FRAME_CSS}</style>"
            f"<article class=markdown-body>{body}</article>"
            "<script>document.body.dataset.height = document.body.offsetHeight</script>",
            encoding="utf-8",
        )

        def browse(height, action):
            flags = [*CHROMIUM_FLAGS, f"--user-data-dir={folder}/profile", f"--window-size={WIDTH},{height}"]
            command = [chromium, *flags, action, page.as_uri()]
            return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout

        height = re.search(r'<body data-height="(\d+)"', browse(600, "--dump-dom"))[1]
        browse(height, f"--screenshot={picture.resolve()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("comment", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--open", action="store_true", help="unfold every section")
    arguments = parser.parse_args()
    screenshot(arguments.comment.read_text(encoding="utf-8"), arguments.picture, arguments.open)
