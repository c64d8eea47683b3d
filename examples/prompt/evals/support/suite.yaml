title: Support answers
target:
  prompt: prompts/answer.j2
  system: prompts/system.j2
  with: [plan]
  model: claude-haiku-5-5
judge:
  model: claude-haiku-5-5
scorers:
  - type: rubric
    dimensions:
      accuracy:
        weight: 3
        description: The answer agrees with the reference, and promises nothing that the reference does not.
      clarity:
        weight: 1
        description: The answer is short and plain, and the customer knows what to do next.
gate:
  # With five cases, one point on one case moves a mean by 0.2.
  - {tolerance: 0.25}
  - {metric: accuracy, min: 4}
budget: {usd: 1}
