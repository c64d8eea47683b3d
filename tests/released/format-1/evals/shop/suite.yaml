target: {python: app.py:answer}
scorers: [equals, rubric: The answer is polite]
judge: {function: app.py:judge}
