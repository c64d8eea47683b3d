facts:
- id: start
  locations:
  - start: 37
    end: 58
    located_text: let from 1 March 2031
- id: rent
  locations:
  - start: 72
    end: 84
    located_text: €940 a month
- id: deposit
  locations:
  - start: 72
    end: 76
    located_text: €940
