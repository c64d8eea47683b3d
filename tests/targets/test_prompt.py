import pytest

from evalbot.change.paths import skip_reason
from evalbot.errors import Invalid
from evalbot.files import limits
from evalbot.pipeline.request import Request
from evalbot.process.layout.repository import Head
from evalbot.targets.sandbox import Sandbox
from tests.support.fake_model import fake_model, fault
from tests.support.suites import CASES, qa


def files(prompt="{{ input }}", keys="", more="", count=2):
    return qa(target=f"{{prompt: prompts/ask.j2, {keys}}}", more=more, count=count) | {"prompts/ask.j2": prompt}


def test_each_side_reads_its_own_files_and_an_unchanged_prompt_is_asked_once(project):
    project.commit(
        files('{% include "part.j2" %}', more="repeats: 2\nconfirm: false") | {"prompts/part.j2": "{{ input }}"}
    )
    project.branch({"prompts/part.j2": "{{ input | replace('1', 'one') }}"})
    with fake_model(lambda call: call.prompt) as model:
        outcome = project.evalbot("compare", **model.env)
    assert (outcome.code, outcome.findings[0]["cases"]) == (1, ["c1"])
    assert sorted(call.prompt for call in model.calls) == ["q0", "q0", "q1", "q1", "qone", "qone"]


def test_what_a_template_sees_and_variants_that_choose_the_model(project):
    with fake_model() as model:
        other = f"{{provider: openai, model: small, base_url: '{model.url}/v1'}}"
        more = f"variants: {{model: [claude-haiku-5-5, {other}], max_tokens: [9], tone: [dry]}}"
        project.write(files("{{ ask }} {{ input.items }} {{ history }}", "system: s.j2, with: history", more))
        case = {"input": {"ask": "{{ 6 * 7 }}", "items": ["é", None]}, "history": [True], "expected": "Hello."}
        outcome = project.write({"s.j2": "Be {{ tone }}.\n", CASES: [case]}).evalbot("run", **model.env)
    assert outcome.code == 0, outcome.text
    assert {(call.model, call.openai) for call in model.calls} == {("claude-haiku-5-5", False), ("small", True)}
    assert {(call.system, call.prompt) for call in model.calls} == {("Be dry.", '{{ 6 * 7 }} ["é", null] [true]')}
    labels = {cell["variant"].partition(",")[0] for cell in outcome.suite["cells"]}
    assert labels == {"model=claude-haiku-5-5", "model=small"}
    assert [call.body["max_tokens"] for call in model.calls if not call.openai] == [9]


def test_a_template_error_and_a_providers_fault_cost_one_case_each(project):
    project.write(
        files("{% if input == 'q0' %}\n{{ expected }}{% elif input != 'q1' %}{{ input }}{% endif %}", count=4)
    )
    with fake_model(lambda call: fault(529) if call.prompt == "q2" else call.prompt) as model:
        rows = project.evalbot("run", **model.env).suite["head"]["rows"]
    assert rows[0]["error"].startswith("prompts/ask.j2:2: `expected` is undefined") and "`with`" in rows[0]["error"]
    assert "empty" in rows[1]["error"]
    assert [bool(row.get("fault")) for row in rows] == [False, False, True, False]
    assert rows[3]["scores"] == {"equals": 1}


def test_a_model_in_the_checkout_is_asked_on_both_sides(project):
    project.commit(files(keys="function: app.py:complete") | {"app.py": "def complete(prompt, **_): return prompt"})
    project.branch({"app.py": "def complete(prompt, **_): return 'wrong'"})
    assert project.evalbot("compare").cell("equals")["delta"] == -1


@pytest.mark.parametrize("keys", ["provider: openai, model: m, base_url: '{}/v1'", ""])
def test_a_model_that_start_may_have_run_is_asked_on_both_sides(project, keys):
    with fake_model(lambda call: call.prompt) as model:
        project.commit(files(keys=keys.format(model.url), more="start: 'true'"))
        assert project.evalbot("compare", **model.env).code == 0
    assert len(model.calls) == 4


@pytest.mark.parametrize(
    ("variant", "url", "key"),
    [
        ("{model: b}", "http://localhost:1/v1", "OWN"),
        ("{provider: openai, base_url: 'http://localhost:1/v1'}", "http://localhost:1/v1", "OWN"),
        ("{base_url: 'http://localhost:2/v1'}", "http://localhost:2/v1", None),
        ("{base_url: 'http://localhost:2/v1', api_key_env: OTHER}", "http://localhost:2/v1", "OTHER"),
        ("{provider: anthropic}", None, None),
        ("{function: app.py:answer}", None, None),
    ],
)
def test_a_variant_takes_no_key_to_another_server(project, variant, url, key):
    keys = "provider: openai, model: a, base_url: 'http://localhost:1/v1', api_key_env: OWN"
    [suite] = Request(project.write(files(keys=keys, more=f"variants: {{model: [{variant}]}}")).root).load()
    [model] = suite.target.models(suite.variants)
    assert (model.base_url, model.api_key_env) == (url, key)


def test_objects_that_share_a_model_keep_their_whole_labels(project):
    project.write(files(more="variants: {model: [{model: a}, {model: b}, {model: b, effort: low}]}"))
    [suite] = Request(project.root).load()
    assert [variant.label for variant in suite.variants] == ["a", '{"model": "b"}', '{"model": "b", "effort": "low"}']


def test_a_computed_include_may_read_anything(project):
    [suite] = Request(project.write(files('{% include "p" ~ ".j2" %}', more="variants: {tone: [dry]}")).root).load()
    assert suite.variants[0].settings == {"tone": "dry"}


@pytest.mark.parametrize(("changed", "skipped"), [("b.j2", False), ("part.j2", False), ("other.j2", True)])
def test_a_variants_prompt_and_what_it_includes_count_for_paths(project, changed, skipped):
    more = "paths: [app.py]\nvariants: {prompt: [prompts/ask.j2, b.j2]}"
    base = project.commit(files(more=more) | {"b.j2": '{% include "part.j2" %}', "part.j2": "{{ input }}"})
    [suite] = Request(project.write({changed: "{{ input }}!"}).root).load()
    assert bool(skip_reason(suite, base, Head.read(project.root))) == skipped


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (files(keys="system: no.j2"), "there is no file `no.j2`"),
        (files("one\n{% if input %}\n{{ input }"), "prompts/ask.j2:3: this is not valid Jinja"),
        (files('{% include "b.j2" %}') | {"b.j2": "one\n{{ input | }}"}, "b.j2:2: this is not valid Jinja"),
        (files("{{ input | shout }}"), "No filter named 'shout'"),
        (files(more="variants: {temperature: [hot]}"), "variant `hot`: `temperature` must be a number"),
        (files(more="variants: {model: [{modle: a}]}"), "Did you mean `model`?"),
        (files(more="variants: {prompt: [prompts/ask.j2, new.j2]}"), "there is no file `new.j2`"),
        (files(more="variants: {models: [a, b]}"), "no template reads it. Did you mean `model`?"),
        (files("Answer {input}"), "Write `{{ input }}`"),
        (files("Be {{ tone }}", more="variants: {tone: [dry]}"), "reads nothing of the case"),
        (files(keys="provider: openai"), "Add `model`"),
        (files(keys="system: .git/HEAD"), "outside the checkout's own files"),
    ],
)
def test_faults_are_found_before_anything_runs(project, written, message):
    with pytest.raises(Invalid) as caught:
        Request(project.write(written).root).load()
    assert message in caught.value.message


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ input.__class__ }}", "unsafe"),
        ("{{ input.append(2) }}", "unsafe"),
        ("{{ [absent] | tojson }}", "`absent` is undefined"),
        ("{{ 1 / 0 }}", "t.j2:1: division by zero"),
        ('{% include "../outside.txt" %}', "outside the checkout"),
        ('{% include "link.txt" %}', "outside the checkout"),
        ('{% include ".g" ~ "it/HEAD" %}', "outside the checkout"),
        ('{% include "t.j2" %}', "includes itself"),
        ("{{ 'a' * 10 ** 12 }}", "too large"),
        ("{{ 9 ** (9 ** 9) }}", "too large"),
        ("{% for _ in range(99999) %}{{ 'a' * 999999 }}{% endfor %}", "characters"),
        ("{% for _ in range(99999) %}{% for _ in range(99999) %}{% endfor %}{% endfor %}", "seconds"),
    ],
)
def test_the_sandbox_refuses(project, tmp_path, monkeypatch, template, message):
    monkeypatch.setattr(limits, "TEMPLATE_SECONDS", 0.5)
    (tmp_path / "outside.txt").write_text("private")
    (project.write({"t.j2": template}).root / "link.txt").symlink_to(tmp_path / "outside.txt")
    with pytest.raises(Invalid, match=message):
        Sandbox(project.root).file("t.j2")({"input": [1]})
