title: Code generation eval
target:
  python: app/generate.py:generate
scorers:
  - type: program
    file: main.py
    # The check only parses. The build compiles, which also finds a `return` outside a function.
    check: python3 -S -m ast main.py
    build: python3 -S -m compileall -q -b main.py
    run: python3 -S main.pyc
    timeout: 5
gate:
  - {metric: program, min: 1}
