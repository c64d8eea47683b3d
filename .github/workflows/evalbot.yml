# evalbot, as this pull request has it, judges its own example.
name: evalbot

on: pull_request

permissions: {}

concurrency:
  group: evalbot-${{ github.ref }}
  cancel-in-progress: true

jobs:
  eval:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
      pull-requests: write # the comment
      statuses: write # the verdict on the head commit
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./
