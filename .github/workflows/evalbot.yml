# evalbot, as this pull request has it, judges its own example.
name: evalbot

on:
  pull_request:
  merge_group:
  issue_comment: # zizmor: ignore[dangerous-triggers] its job runs none of the pull request's code
    types: [created]

permissions: {}

jobs:
  eval:
    if: github.event_name == 'pull_request' || github.event_name == 'merge_group'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    concurrency: # on the job, so that a comment cannot cancel it
      group: ${{ github.workflow }}-eval-${{ github.ref }}
      cancel-in-progress: ${{ github.run_attempt == 1 }}
    permissions:
      contents: read
      pull-requests: write # the comment
      statuses: write # the verdict on the head commit
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./

  command:
    if: github.event.issue.pull_request && contains(github.event.comment.body, '/eval')
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: write # the re-run
      contents: read
      pull-requests: write # the reaction, the answer and what was accepted
    steps:
      - uses: actions/checkout@v7 # the default branch, for the action itself
        with:
          persist-credentials: false
      - uses: ./
