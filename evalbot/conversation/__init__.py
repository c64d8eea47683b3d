"""Cases of several turns: what the user says, how a target is taken through them, and how the result is scored."""
