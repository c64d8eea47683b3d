- id: product
  input: Print the product of two whole numbers, which are given as arguments.
  runs:
    - {name: six sevens, args: [6, 7], stdout: "42\n"}
    - {name: a negative number, args: [-3, 5], stdout: "-15\n"}
  good_output: |
    import sys

    a, b = map(int, sys.argv[1:])
    print(a * b)
  bad_outputs:
    - label: subtracts
      fails: stdout
      output: |
        import sys

        a, b = map(int, sys.argv[1:])
        print(a - b)
    - label: multiplies two texts
      fails: run
      output: |
        import sys

        a, b = sys.argv[1:]
        print(a * b)
    - label: a bracket is not closed
      fails: check
      output: |
        import sys

        a, b = map(int, sys.argv[1:])
        print(a * b

- id: remainder
  input: Show the remainder when the first argument is divided by the second. Convert them with `map`.
  patterns: ['\bmap\(']
  runs:
    - {name: some left, args: [17, 5], stdout: "2\n"}
    - {name: none left, args: [12, 4], stdout: "0\n"}
  good_output: |
    import sys

    dividend, divisor = map(int, sys.argv[1:])
    print(dividend % divisor)
  bad_outputs:
    - label: right, but without map
      fails: pattern
      output: |
        import sys

        print(int(sys.argv[1]) % int(sys.argv[2]))
    - label: returns outside a function
      fails: build
      output: |
        import sys

        dividend, divisor = map(int, sys.argv[1:])
        return dividend % divisor

- id: capitals
  input: Copy each line of standard input in capitals, with no spaces around it.
  runs:
    - {name: two lines, stdin: "  good morning\nAll \n", stdout: "GOOD MORNING\nALL\n"}
    - {name: no input, stdout: ""}
  good_output: |
    import sys

    for line in sys.stdin:
        print(line.strip().upper())
  bad_outputs:
    - label: keeps the spaces in front
      fails: stdout
      output: |
        import sys

        for line in sys.stdin:
            print(line.rstrip().upper())
