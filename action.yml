name: Signoff
description: Review a pull request or a push for weakened tests and hard-coded answers, with no model and no key.
branding:
  icon: check-circle
  color: green

inputs:
  check:
    description: Commands that must succeed, one on each line. The default is the test command that the base has.
  protocol:
    description: A protocol whose checks must succeed. It is read from the base.
  tests-may-change:
    description: Tests that the change may edit, in gitignore syntax, one pattern on each line.
  base:
    description: The commit or branch that the change starts from. The default follows from the event.
  working-directory:
    description: The project's folder.
    default: .

outputs:
  status:
    description: The review's status, which is `done` if the change passes and `unverified` if it is refused.
    value: ${{ steps.review.outputs.status }}

# An expression in a script would run as code, so each reaches the scripts as a variable.
runs:
  using: composite
  steps:
    - id: install
      name: Install Signoff
      shell: bash
      run: |
        # Not in the workspace, where the change could bring settings for pip or uv. The job's PATH stays as it is.
        cd "$GITHUB_ACTION_PATH"
        place=$RUNNER_TEMP/signoff
        if ! uv=$(command -v uv); then
          python3 -m venv "$place/uv"
          "$place/uv/bin/pip" install --quiet uv
          uv=$place/uv/bin/uv
        fi
        "$uv" venv --quiet --allow-existing --no-project --python '>=3.11' "$place/venv"
        "$uv" pip install --quiet --python "$place/venv" --constraint constraints.txt .

    - id: sandbox
      name: Set up the sandbox
      shell: bash
      run: |
        works() { bwrap --unshare-all --ro-bind / / true 2>/dev/null; }
        # Only a machine that is thrown away after the job is changed.
        if works || [ "$RUNNER_OS" != Linux ] || [ "${RUNNER_ENVIRONMENT:-}" != github-hosted ]; then
          exit 0
        fi
        if ! command -v bwrap >/dev/null; then
          sudo -n apt-get update -qq && sudo -n apt-get install -qq --yes bubblewrap || true
        fi
        if ! works; then
          # Ubuntu 24.04 lets a program make a user namespace only if an AppArmor profile allows it.
          echo 'abi <abi/4.0>, profile signoff-bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' |
            sudo -n apparmor_parser --replace || true
        fi
        works || echo '::warning title=Signoff::Bubblewrap does not work on this runner, so the checks run unconfined.'

    - id: review
      name: Review the change
      shell: bash
      env:
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_PROTOCOL: ${{ inputs.protocol }}
        INPUT_TESTS_MAY_CHANGE: ${{ inputs.tests-may-change }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
      run: |
        arguments=("--workspace=${INPUT_WORKING_DIRECTORY:-.}")
        add_each_line() {
          while read -r line; do
            if [ -n "$line" ]; then arguments+=("$1=$line"); fi
          done <<< "$2"
        }
        add_each_line --check "$INPUT_CHECK"
        add_each_line --tests-may-change "$INPUT_TESTS_MAY_CHANGE"
        add_each_line --base "$INPUT_BASE"
        if [ -n "$INPUT_PROTOCOL" ]; then arguments+=(-- "$INPUT_PROTOCOL"); fi
        export SIGNOFF_HOME=${SIGNOFF_HOME:-$RUNNER_TEMP/signoff/home}
        exec "$RUNNER_TEMP/signoff/venv/bin/signoff" ci "${arguments[@]}"
