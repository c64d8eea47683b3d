"""The action's entry point: reads the outside world once, and hands it to the job that the event asks for."""

import os

from evalbot.github import baseline_pr, commands, events, forks, history, outcome, pull_request, tracking, workspace
from evalbot.github.client import Client
from evalbot.github.settings import Settings, read_settings


def run() -> int:
    settings = read_settings(os.environ)
    job = events.choose_job(settings.event_name, events.read_payload(settings.event_path))
    if settings.anthropic_api_key:
        os.environ["ANTHROPIC_API_KEY"] = settings.anthropic_api_key
    client = Client(settings.api_url, settings.repository, settings.token)
    with workspace.borrowed(settings.workspace):
        return _do(job, settings, client)


def _do(job: events.Job, settings: Settings, client: Client) -> int:
    if settings.shard and not isinstance(job, events.PullRequest | events.MergeGroup | events.Nothing):
        job = events.Nothing("only a comparison is split into shards, so this event is left to the job that merges")
    match job:
        case events.PullRequest() | events.MergeGroup():
            with workspace.with_token(settings), history.fetched(settings):
                return pull_request.judge(job, settings, client)
        case events.Command():
            return commands.obey(job, settings, client)
        case events.FinishedRun():
            return forks.relay(job, settings, client)
        case events.Push():
            with history.fetched(settings):
                return baseline_pr.update(job, settings, client)
        case events.Scheduled():
            with history.fetched(settings):
                return tracking.run(job, settings, client)
        case events.Nothing():
            outcome.say(settings, f"Nothing to do: {job.reason}.")
            return 0
