documents:
- file: invoice.md
  introduced_facts:
  - id: total
    text: The invoice comes to 755 euros.
  - id: delivery
    text: Delivery costs 35 euros.
  - id: due
    text: Payment is due by 14 June 2031.
