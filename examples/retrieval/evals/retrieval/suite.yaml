title: Retrieval eval
target:
  python: app/search.py:search
variants:
  mode: [keyword, vector, hybrid]
scorers:
  - recall@5
  - mrr@10
  - ndcg@5
gate:
  # No metric may fall by more than this, for any mode, overall or in a category.
  - {tolerance: 0.02, per: [overall, category]}
  # The app's default mode must stay above this floor, whatever the base scores.
  - {metric: recall@5, variant: hybrid, min: 0.70}
