facts:
- id: keys
  locations:
  - start: 58
    end: 77
    located_text: received three keys
- id: boiler
  locations:
  - start: 129
    end: 160
    located_text: last serviced on 9 January 2031
