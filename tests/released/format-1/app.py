def answer(question):
    return "Five days." if "refund" in question else "Yes."


def judge(prompt, *, system, schema, settings):
    return '{"criterion": {"explanation": "It is polite.", "score": 5}}'
