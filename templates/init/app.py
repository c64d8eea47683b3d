"""A stand-in for your app. Change an answer, and `evalbot compare` fails."""

ANSWERS = {
    "refund": "Refunds take 5 days.",
    "password": "Reset it under Settings, then Security.",
    "shipping": "Shipping is free over $50.",
}


def answer(question: str) -> str:
    for topic, text in ANSWERS.items():
        if topic in question.lower():
            return text
    return "I do not know."
