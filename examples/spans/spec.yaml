# evalbot generate examples/spans/spec.yaml --samples 3 --out evals/orders
documents:
  - name: order
    description: An email from a bicycle shop that confirms an order
    facts:
      - {id: buyer, text: The buyer is Zoë Núñez.}
      - {id: price, text: "The total is 1,240 EUR."}
  - name: delivery
    description: The courier's delivery note for that order
    facts:
      - {id: date, text: The bicycle was delivered on 14 March.}
      - {id: damage, text: The rear mudguard arrived bent.}
budget: {usd: 0.50}
