import sys

import click


@click.command("action")
def command() -> None:
    """Do what the GitHub event asks. This is the entry point of the GitHub Action."""
    from evalbot.github.action import run

    sys.exit(run())
