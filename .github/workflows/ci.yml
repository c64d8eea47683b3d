name: CI

on:
  pull_request:
  push:
    branches: [main]
  workflow_call: # before a release

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0 # the tests compare with the released commit
      - id: python
        uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - uses: actions/cache@v6
        with:
          path: ~/.cache/evalbot-dev
          key: tools-${{ runner.arch }}-${{ steps.python.outputs.python-version }}-${{ hashFiles('.ci/tools') }}
      - name: Allow user namespaces, which Ubuntu 24.04 forbids
        run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
