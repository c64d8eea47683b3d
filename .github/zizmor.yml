rules:
  unpinned-uses:
    config:
      policies:
        # Version tags, not commits: the examples in the docs must stay readable and current, and the one job
        # that publishes uses no action but GitHub's own checkout.
        "*": ref-pin
  self-repository:
    # It asks for `uses: $/`, which actionlint refuses; `uses: ./` is understood by every runner and linter.
    disable: true
