"""How fast evalbot is beside pydantic-evals, promptfoo and Inspect AI, on the same work.

    python -m benchmarks.speed [--rows ROW ...] [--tools TOOL ...] [--repeats 5] [--scale 1]

Run it from the root of the checkout, on an idle Linux machine that has git, `unshare` and `ip`. promptfoo needs Node
22.22 or newer, which .ci/tools installs. The report goes to stdout. The exit code is 1 if a target is missed, and 2
if a tool could not be installed or did not do the work.

Rows:
  echo     10,000 cases, a target that returns its input, two text scorers (equals, contains), results written.
           evalbot does it as `run`, and as `compare` on both sides of a commit. Both write all the files of --out.
  judge    500 cases with one judge call each, from an empty cache. `sdk` is a bare script on the anthropic SDK.
  cached   The same again, after a run that is not timed. pydantic-evals and the bare script have no cache.
  help     `evalbot --help`, against importing pydantic-evals.
  growth   evalbot alone on the work of `echo`, with 10,000 and 100,000 cases.

Method:
  Each tool has an environment of its own in ~/.cache/evalbot-dev. evalbot is installed anew from the working tree,
  as a wheel with its locked dependencies. The bare script uses the same copy of the SDK.

  All runs are in a network namespace that has only loopback, with telemetry, update checks and sharing off. The
  model is a server there that speaks Anthropic's API, and answers each call after 200 ms.

  Every tool takes 32 cases at a time, with its progress display off. The Python tools get an async target.
  pydantic-evals shares one model object. promptfoo uses its built-in echo provider, skips its database, and has
  provider labels, without which it keeps no replies. Inspect AI does not log in real time, and judges with a small
  scorer of ours, since its own never hits the cache. No tool streams.

  Each tool first does a row's work on two cases, untimed, to compile its bytecode and set up its home folder. Then
  the tools take turns, each run in a new folder. A run counts only if its results file has every case passing every
  scorer, and the server saw exactly the calls that the work needs, at most 32 at once.

  Wall time is from a command's start to its exit. CPU time is user plus system time, children included. Peak memory
  is the largest sum of the resident memory of the command and its descendants, sampled every 20 ms, so a page that
  two processes share counts twice. Each figure is the median of the repeats. A target is held against the fastest
  peer that ran.
"""
