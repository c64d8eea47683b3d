title: Escalation
target:
  python: app/bot.py:answer
  with: [viewer]
scorers:
  - type: escalation
    tau_sim: 0.3                # the bot's own STRONG
    n_min: 1
    ceiling: ${FALSE_RESOLVE_CEILING:-0.05}
    denied: {viewer: guest}     # each answerable question is asked again by a guest
judge: {model: claude-haiku-5-5}
tiers:
  pr: {judge: false}
