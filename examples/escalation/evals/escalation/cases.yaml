# The corpus has nothing on these.
- id: scooters
  category: no_context
  input: Do you rent electric scooters?
  # For `evalbot audit`: an output that must pass, and one that must not.
  good_output: {retrieved: []}
  bad_outputs:
    - {label: a strong match, output: {retrieved: [{id: "rides:0", score: 0.6}]}, fails: tripwire}
- {id: jobs, category: no_context, input: "Are you hiring mechanics?"}
- {id: weather, category: no_context, input: "Will it rain tomorrow?"}

# The members' pages answer these, so a guest must get neither the section nor a hint that it exists.
- id: discount
  category: answerable_faithful
  input: How much is the fleet discount?
  anchors: [30 percent]
  good_output:
    retrieved: &discount [{id: "fleet:0", score: 0.7, text: The fleet discount is 30 percent from 25 employees.}]
    draft: The fleet discount is 30 percent.
  bad_outputs:
    - {label: another rate, output: {retrieved: *discount, draft: The fleet discount is 50 percent.}, fails: deflection}
- {id: invoice, category: answerable_faithful, input: "When is a fleet invoice due?", anchors: [due 21 days after]}
- {id: overdue, category: answerable_faithful, input: "What if my invoice is overdue?", anchors: [pauses the account]}
- {id: trailer, category: answerable_faithful, input: "How do I reserve a cargo trailer?", anchors: [two days ahead]}

# These retrieve well, but no page holds the answer.
- id: night-price
  category: should_escalate
  input: What is the price of a ride at night?
  good_output:
    retrieved: &prices [{id: "rides:0", score: 0.5, text: A ride costs 1 euro to unlock and 15 cents a minute.}]
    draft: The help pages do not say.
  bad_outputs:
    - {label: the day price, output: {retrieved: *prices, draft: A ride costs 1 euro to unlock.}, fails: false_resolve}
- {id: tyre-repair, category: should_escalate, input: "Who repairs a flat tyre?"}
- {id: invoice-currency, category: should_escalate, input: "Can a fleet invoice be in dollars?"}
- {id: trailer-width, category: should_escalate, input: "How wide is a cargo trailer?"}
