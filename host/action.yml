name: evalbot on the runner
description: evalbot without its container, for projects that need the job's own toolchain or services.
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
    value: ${{ steps.evalbot.outputs.verdict }}
  result:
    description: The path of result.json, relative to the workspace.
    value: ${{ steps.evalbot.outputs.result }}
  comment-url:
    description: The address of the comment, if one was posted.
    value: ${{ steps.evalbot.outputs.comment-url }}

runs:
  using: composite
  steps:
    - id: install
      name: Install evalbot
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/install.sh"

    - id: evalbot
      name: Run evalbot
      shell: bash
      env:
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key }}
        INPUT_SUITES: ${{ inputs.suites }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_HISTORY: ${{ inputs.history }}
        INPUT_BLAME: ${{ inputs.blame }}
        EVALBOT_HOST_PYTHON: ${{ steps.install.outputs.python }}
      # Without exec, a cancelled job's signal would stop at the shell and `stop` would not run.
      run: exec "$EVALBOT_HOST_PYTHON" -I -m evalbot action
