import os

import pytest

from evalbot.llm import endpoint
from tests.support.fake_model import fake_model


@pytest.fixture(autouse=True)
def model(monkeypatch):
    """A fake that both providers' variables point at, with short waits where it names none."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "AWS_", "CLOUD_ML_", "EVALBOT_")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(endpoint, "FIRST_WAIT", dict.fromkeys(endpoint.FIRST_WAIT, 0.001))
    with fake_model() as fake:
        openai = {"OPENAI_BASE_URL": f"{fake.url}/v1", "OPENAI_API_KEY": "sk-made-up-for-openai"}
        for name, value in (fake.env | openai).items():
            monkeypatch.setenv(name, value)
        yield fake
