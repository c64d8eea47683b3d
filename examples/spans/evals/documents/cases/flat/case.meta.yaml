documents:
- file: lease.md
  introduced_facts:
  - id: start
    text: The lease starts on 1 March 2031.
  - id: rent
    text: The monthly rent is 940 euros.
  - id: deposit
    text: The deposit is 1,880 euros.
- file: handover.md
  introduced_facts:
  - id: keys
    text: The tenant got three keys.
  - id: boiler
    text: The boiler was last serviced on 9 January 2031.
