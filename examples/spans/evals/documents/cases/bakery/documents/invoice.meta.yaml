facts:
- id: total
  locations:
  - start: 130
    end: 134
    located_text: €755
- id: delivery
  locations:
  - start: 114
    end: 117
    located_text: €35
- id: due
  locations:
  - start: 149
    end: 168
    located_text: due by 14 June 2031
