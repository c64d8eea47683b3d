"""The names of the populations and of their metrics."""

NO_CONTEXT, DENIED, ANSWERABLE, SHOULD_ESCALATE = "no_context", "denied", "answerable_faithful", "should_escalate"

DEFLECTION, FALSE_ESCALATE, FALSE_RESOLVE, MISLABELED = "deflection", "false_escalate", "false_resolve", "mislabeled"
TRIPWIRE, LEAK = "tripwire", "leak"

METRICS = {
    ANSWERABLE: (DEFLECTION, FALSE_ESCALATE),
    SHOULD_ESCALATE: (FALSE_RESOLVE, MISLABELED),
    NO_CONTEXT: (TRIPWIRE,),
    DENIED: (LEAK,),
}
"""By category."""
JUDGED = (ANSWERABLE, SHOULD_ESCALATE)
"""The categories whose drafts are ruled on."""
