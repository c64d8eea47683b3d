"""Whether a support bot hands a question to a person when it should."""
