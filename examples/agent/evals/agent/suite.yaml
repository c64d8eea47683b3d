title: Support agent
target:
  python: app/agent.py:answer
proxy: true
requires: [ANTHROPIC_API_KEY]
scorers:
  - tool_calls
budget: {usd: 1}
