# evalbot's own pull requests are judged on its example. Paths here are from the root of this repository.
title: Retrieval example
cases: ../../examples/retrieval/evals/retrieval/cases.yaml
target:
  python: examples/retrieval/app/search.py:search
variants:
  mode: [keyword, vector, hybrid]
scorers: [recall@5, mrr@10, ndcg@5]
