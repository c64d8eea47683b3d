"""Writes a small Python program for a request. It stands in for a model, so that the example needs no key."""

OPERATORS = {"product": "*", "sum": "+", "remainder": "%"}
TRANSFORMS = {"capitals": "upper", "small letters": "lower"}

ARITHMETIC = """\
import sys

a, b = map(int, sys.argv[1:])
print(a {operator} b)
"""
FILTER = """\
import sys

for line in sys.stdin:
    print(line.strip().{method}())
"""


def generate(request):
    programs = [ARITHMETIC.format(operator=sign) for word, sign in OPERATORS.items() if word in request]
    programs += [FILTER.format(method=method) for words, method in TRANSFORMS.items() if words in request]
    return f"Here is the program:\n\n```python\n{programs[0]}```\n" if programs else "I cannot write that."
