"""No secret is shown or stored, whatever its name, its source, its encoding or where it is cut."""

import base64
import json
import random
import string
import urllib.parse

import pytest

from evalbot.redaction import hide, redacted
from tests.support.suites import qa

SECRET = "inventedV4lue0123456789abcdefGHIJKLMNopq"


def shown(project, outcome):
    files = [file for folder in (outcome.out, project.root / ".evalbot") for file in folder.rglob("*")]
    return outcome.text + "".join(file.read_text(errors="replace") for file in files if file.is_file())


def invented(seed, length=40, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(seed).choices(alphabet, k=length))


@pytest.mark.parametrize(
    ("name", "form"),
    [
        *(
            (name, "{}")
            for name in ["PGPASSWORD", "DB_PASS", "MYSQL_PWD", "SSHPASS", "GH_PAT", "apiKey", "API_KEY2", "SENTRY_DSN"]
        ),
        ("SLACK_WEBHOOK_URL", "https://hooks.example.com/{}"),
        ("OPENAI_API_KEYS", "first-of-two,{}"),
        ("DATABASE", "postgres://app:{}@db/shop"),
        ("REMOTE", "https://{}@example.com/shop.git"),
        ("STORAGE", "Account=shop;AccountKey={};Suffix=example.com"),
        ("TRACE_HEADERS", "Authorization=Bearer {}"),
        ("WRITER", "sk-{}"),
        ("SETTINGS", '{{"api_key": "{}", "region": "north"}}'),
        ("SETTINGS", "region: north\ntoken: {}"),
        ("EXTRA_HEADERS", "x-team: {}"),
        ("SERVICE_CREDENTIALS", '{{"type": "service_account", "value": "{}"}}'),
    ],
)
def test_a_secret_is_known_by_its_name_or_its_place_in_a_value(name, form):
    secret = invented(name + form)
    assert redacted(secret) == secret
    hide({name: form.format(secret)})
    assert redacted(f"saw {secret} here") == "saw *** here"


@pytest.mark.parametrize(
    "name",
    [
        "PWD",
        "OLDPWD",
        "GIT_AUTHOR_NAME",
        "TOKENIZER",
        "KEYWORDS",
        "SSH_AUTH_SOCK",
        "KEY_FILE",
        "PROXY_BYPASS",
        "cases.key",
    ],
)
def test_an_ordinary_variable_is_left_alone(name):
    hide({name: (value := invented(name))})
    assert redacted(value) == value


@pytest.mark.parametrize("seed", range(20))
def test_no_encoding_and_no_cut_shows_a_secret(seed):
    secret = invented(seed, 30 + 7 * seed) + "\"é'/&+ " + invented(f"end {seed}", 30)
    hide({"APP_TOKEN": secret})
    data = secret.encode()
    for text in (json.dumps(secret), repr(secret), repr(data), urllib.parse.quote_plus(secret), data.hex()):
        assert len(redacted(text)) <= len("b'***'"), text
    for user in (b"", b"a:", b"ab:", b"abc:"):
        assert len(redacted(base64.b64encode(user + data).decode())) <= 13
        assert all(len(line) < 60 for line in redacted(base64.encodebytes(user + data).decode()).splitlines())
    assert redacted(f"got {secret[:25]}…") == "got ***…"
    assert redacted(f"…{secret[-28:]} left") == "…*** left"


def test_a_short_secret_is_masked_only_whole():
    hide({"SHOP_PASS": "opensesame"})
    assert redacted({"opensesame": ["opens", "an opensesame"]}) == {"***": ["opens", "an ***"]}


@pytest.mark.parametrize("ending", ["", "; cat {vault}; false"])
def test_a_secret_that_start_fetches_is_masked(project, tmp_path, ending):
    (vault := tmp_path / "vault").write_text(SECRET)
    code = "import os\ndef answer(text): raise OSError(os.environ['APP_TOKEN'])"
    start = f"start: echo APP_TOKEN=$(cat {vault}) >> $EVALBOT_ENV{ending.format(vault=vault)}"
    text = shown(project, project.write(qa(code, start)).evalbot("run"))
    assert "***" in text
    assert SECRET[:12] not in text


@pytest.mark.parametrize(("reply", "score"), [("text", 1), (repr(SECRET), 0)])
def test_a_secret_from_set_is_masked_and_still_found_in_an_output(project, tmp_path, reply, score):
    scorers = "[{type: contains, negate: true, value: '${APP_TOKEN}'}]"
    project.write(qa(f"def answer(text): return {reply}", scorers=scorers))
    outcome = project.evalbot("run", "--set", f"APP_TOKEN={SECRET}")
    assert outcome.suite["cells"][0]["head"] == score
    assert SECRET[:12] not in shown(project, outcome)


@pytest.mark.parametrize("target", ["{python: app.py:answer}", "{command: 'echo \"$PRIVATE_KEY\" >&2; false'}"])
def test_a_secret_of_many_lines_is_masked_before_the_error_is_cut(project, target):
    lines = [invented(f"line {n}", 64, string.ascii_lowercase) for n in range(80)]
    code = "import os\ndef answer(text): raise ValueError(os.environ['PRIVATE_KEY'])"
    text = shown(project, project.write(qa(code, target=target)).evalbot("run", PRIVATE_KEY="\n".join(lines)))
    assert "***" in text
    assert not [line for line in lines if line[-12:] in text]


def test_a_secret_that_a_scorer_quotes_in_part_is_masked(project):
    scorer = "def check(output, case): return 'x' * 55 + output"
    files = qa("import os\ndef answer(text): return os.environ['APP_TOKEN']", scorers="[{python: 'checks.py:check'}]")
    text = shown(project, project.write(files | {"checks.py": scorer}).evalbot("run", APP_TOKEN=SECRET))
    assert "xxx***" in text
    assert SECRET[:12] not in text
