"""The action's entry point: reads the outside world once, and hands it to the job that the event asks for."""

import os

from evalbot.github import pull_request, workspace
from evalbot.github.client import Client
from evalbot.github.events import choose_job, read_payload
from evalbot.github.settings import read_settings


def run() -> int:
    settings = read_settings(os.environ)
    job = choose_job(settings.event_name, read_payload(settings.event_path))
    if settings.anthropic_api_key:
        os.environ["ANTHROPIC_API_KEY"] = settings.anthropic_api_key
    client = Client(settings.api_url, settings.repository, settings.token)
    with workspace.borrowed(settings.workspace):
        return pull_request.judge(job, settings, client)
