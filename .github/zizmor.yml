rules:
  unpinned-uses:
    config:
      policies:
        # Version tags, not commits: the examples in the docs must stay readable and current, and our own
        # workflows hold no secret and publish nothing.
        "*": ref-pin
  self-repository:
    # It asks for `uses: $/`, which actionlint refuses; `uses: ./` is understood by every runner and linter.
    disable: true
