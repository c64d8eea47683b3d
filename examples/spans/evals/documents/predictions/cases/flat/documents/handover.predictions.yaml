facts:
- id: keys
  locations:
  - start: 59
    end: 78
    located_text: received three keys
