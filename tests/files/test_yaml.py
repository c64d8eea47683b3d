import json
import random
from pathlib import Path

import pytest
import yaml as pyyaml

from evalbot.errors import Invalid
from evalbot.files import yaml
from evalbot.files.source import Source
from evalbot.files.values import as_text


def load(text):
    return yaml.load(Source(Path("x.yaml"), "x.yaml"), text)


@pytest.mark.parametrize(
    "word",
    [
        "no",
        "yes",
        "on",
        "off",
        "007",
        "2024-01-02",
        "12:30",
        "0x1F",
        "1_000",
        "+1",
        "1e3",
        ".inf",
        ".nan",
        "0o7",
        "1.2.3",
    ],
)
def test_a_word_that_yaml_would_convert_stays_text(word):
    assert load(f"a: {word}") == {"a": word}


def test_json_values_keep_their_meaning():
    assert load("[1, -2, 0.5, .5, 1e-3, true, False, null, ~, '1', !!str 2]") == [
        *(1, -2, 0.5, 0.5, 0.001, True, False, None, None, "1", "2")
    ]


def test_a_decimal_keeps_its_spelling_as_text():
    assert as_text(load("1.10")) == "1.10"
    assert json.dumps(load("1.10")) == "1.1"


def test_own_keys_win_over_merged_ones():
    assert load("a: &x {p: 1, q: 2}\nb: {q: 3, <<: *x}")["b"] == {"p": 1, "q": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "x.yaml:3: the key `a` is repeated"),
        ("a:\n\t- 1", "x.yaml:2: this is not valid YAML"),
        ("a: 1\n---\nb: 2", "x.yaml:2: a second YAML document"),
        ("a: !!python/object/apply:os.system [x]", "x.yaml:1: the tag"),
        ("a: &x [*x]", "x.yaml:1: no `&x` is complete"),
        ("a: 1\nb: \x01", "x.yaml:2: YAML allows no control character"),
        ("a: {{ name }}", "x.yaml:1: a key must be plain text"),
        ("[" * 200 + "]" * 200, "nested over the limit of 100 levels"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)), "aliases repeat"),
    ],
)
def test_bad_yaml_is_refused_at_its_line(text, message):
    with pytest.raises(Invalid) as caught:
        load(text)
    assert message in str(caught.value)


def test_any_json_value_survives_a_round_trip():
    rng = random.Random(1)

    def value(depth):
        kind = rng.randrange(7 if depth < 3 else 5)
        if kind < 5:
            text = "".join(rng.choices("ab0 7:#-'\"\né😀{}", k=rng.randrange(6)))
            return [None, rng.random() < 0.5, rng.randint(-99, 99), rng.uniform(-9, 9), text][kind]
        items = [value(depth + 1) for _ in range(rng.randrange(4))]
        return items if kind == 5 else {f"k{n}": item for n, item in enumerate(items)}

    for _ in range(500):
        data = {"top": value(0)}
        assert load(pyyaml.safe_dump(data, default_flow_style=rng.random() < 0.5)) == data
