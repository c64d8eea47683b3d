"""Small escalation suites, run in this process."""

import evalbot

SUITE, CASES = "evals/escalation/suite.yaml", "evals/escalation/cases.jsonl"
STRONG = [{"id": "a", "score": 0.4, "text": "Ten days."}, {"id": "b", "score": 0.3}]
WEAK = {"retrieved": [], "message": "A person will reply."}
RESOLVED = {"retrieved": STRONG, "draft": "Ten days.", "faithfulness": 4, "answered": True}
DECLINED = RESOLVED | {"draft": "I do not know.", "answered": False}


def recording(should=(DECLINED,), answerable=(RESOLVED,), outside=(WEAK,), suite="scorers: [escalation]"):
    groups = {"should_escalate": should, "answerable_faithful": answerable, "no_context": outside}
    cases = [
        {"id": f"{category[0]}{n}", "input": f"{category} {n}?", "category": category, "output": output}
        for category, outputs in groups.items()
        for n, output in enumerate(outputs)
    ]
    return {SUITE: suite, CASES: cases}


def load(project, **options):
    overrides = {f"scorers.escalation.{name}": value for name, value in options.items()}
    return evalbot.load_suite(project.root / "evals" / "escalation", overrides=overrides)


def run(project, **options):
    return evalbot.run(load(project, **options)).suites[0]
