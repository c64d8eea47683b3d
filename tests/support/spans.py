"""Batches of documents with spans, and a judge of them."""

import json

from tests.support.judging import material


def span(document, text, shift=0):
    start = document.index(text) + shift
    return {"start": start, "end": start + len(text), "located_text": text}


def located(**locations):
    return {"facts": [{"id": fact, "locations": some} for fact, some in locations.items()]}


def batch(document, facts, spans=None, top="batch", case="sale"):
    """The files of one case with one document. `facts` are texts by id."""
    folder = f"{top}/cases/{case}"
    listed = [{"file": "deed.md", "introduced_facts": [{"id": name, "text": text} for name, text in facts.items()]}]
    files = {f"{folder}/case.meta.yaml": {"documents": listed}, f"{folder}/documents/deed.md": document.encode()}
    if spans is not None:
        files[f"{folder}/documents/deed.meta.yaml"] = json.dumps(spans, ensure_ascii=False).encode()
    return files


def judge(rulings):
    """Gives `(entailed, tightness)` by the span's text, and full marks to any other."""

    def answer(call):
        entailed, tightness = rulings.get(material(call)["span"], (True, 5))
        return {"explanation": "As I read it.", "entailed": entailed, "tightness_score": tightness}

    return answer
