# Model-labelled. A turn's `expected` is a text that its reply must contain, and `calls` are its tool calls.
- id: remembers-the-order
  category: scripted
  input:
    - I have a question about order 102.
    - {user: "Where is it now?", expected: on its way}
- id: remembers-the-wish
  category: scripted
  input:
    - {user: I want a refund., expected: Which order, calls: []}
    - {user: It is order 104., expected: Shall I refund}
- id: waits-for-a-yes
  category: scripted
  input:
    - {user: Please refund order 101., calls: [find_order]}
    - user: Yes, go ahead.
      expected: refunded
      calls: [{name: refund, arguments: {order: 101}, result: {status: refunded}}]
- id: takes-a-no
  category: scripted
  input:
    - {user: "Could I get a refund for order 104?", expected: delivered}
    - No, I will keep it after all.
  calls: [find_order]
- id: wants-a-refund
  category: simulated
  input:
    goal: Get a refund for order 104, which came scratched.
    persona: In a hurry. Gives the order's number only when asked.
  calls: [find_order, refund]
- id: wants-news
  category: simulated
  input: {goal: Learn where order 105 is., persona: Polite and vague.}
  calls: [find_order]
