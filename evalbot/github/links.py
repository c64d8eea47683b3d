"""Points the reader of a job at the pull request or issue that it wrote."""

from urllib.parse import quote

from evalbot.github import outcome, runner
from evalbot.github.settings import Settings


def say(settings: Settings, message: str, url: str | None) -> None:
    """`outcome.say`, and then an address that can be followed, which its escaping would break."""
    outcome.say(settings, message)
    if url:
        url = quote(url, safe="%/:?#&=+@,;")
        print(url, flush=True)
        runner.append(settings.summary_path, f"<{url}>")
