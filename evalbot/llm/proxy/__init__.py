"""A proxy on loopback between the user's app and its models. `docs/cost.md` says what it promises."""
