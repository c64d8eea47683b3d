title: Fact locations
judge:
  model: claude-haiku-5-5
scorers:
  - {type: spans, context_chars: 120}
gate:
  - {metric: [fact_location_rate_verified, verified_span_precision], min: 0.8}
budget: {usd: 1}
