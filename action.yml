name: evalbot
description: Run an eval suite on a pull request and on its base, comment the deltas, and set a check.
branding:
  icon: check-circle
  color: green

inputs:
  github-token:
    description: Fetches the base, and writes the comment (pull-requests write) and the status (statuses write).
    default: ${{ github.token }}
  anthropic-api-key:
    description: The key for suites that call a Claude model.
    default: ""
  suites:
    description: The suites to run, as names under evals/ or paths. By default, every evals/*/suite.yaml.
    default: ""
  name:
    description: Names the status and the comment. Give each evalbot job on a pull request its own.
    default: evalbot
  shard:
    description: As in 3/8. Measures that share of the cases and writes it to evalbot-results/, with no verdict.
    default: ""
  merge:
    description: The folder that holds every shard's file. The job gives the verdict on them all.
    default: ""
  history:
    description: If true, reads recent per-case scores from the branch evalbot-data, and on the default branch adds to them (contents write).
    default: "false"
  blame:
    description: If true, finds the lines that cause a regression, and marks them in the pull request's diff.
    default: "false"

outputs:
  verdict:
    description: One of pass, fail and error.
  result:
    description: The path of result.json, relative to the workspace.
  comment-url:
    description: The address of the comment, if one was posted.

runs:
  using: docker
  image: Dockerfile
