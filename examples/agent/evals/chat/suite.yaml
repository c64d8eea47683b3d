title: Support chat
target:
  python: app/agent.py:chat
conversation: {user: claude-haiku-5-5, max_turns: 6}
proxy: true
requires: [ANTHROPIC_API_KEY]
scorers:
  - {type: contains, categories: scripted}
  - {type: tool_calls, against: calls, needs: {refund: find_order}}
  - {type: goal_met, categories: simulated}
budget: {usd: 1}
