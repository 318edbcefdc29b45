"""Runs a check's text in a shell, so that no failure in it goes unnoticed."""

import os
import re
import shlex
import shutil
import subprocess
from functools import cache

from signoff.core.text import one_line
from signoff.workspace.sandbox import pipe_rules
from signoff.workspace.sandbox.pipelines import PipedCommands, find_pipelines
from signoff.workspace.sandbox.reaper import CMD_OPTIONS

_STOP_ON_FAILURE = 'signoff_status=$?; [ "$signoff_status" = 0 ] || exit "$signoff_status"'
_OWN_PIPE_HANDLING = re.compile(r"PIPESTATUS|\+o pipefail")
_PIPEFAIL = "(set -o pipefail) 2>/dev/null && set -o pipefail\n"

# `pipefail` alone will not do. A writer whose reader leaves early dies of the broken pipe, and its exit code then
# says nothing about its work. So a relay stands in each pipe, and reads on when the reader has gone.
_FUNCTIONS = r"""
signoff_relay_all() { cat 2>/dev/null || cat >/dev/null; }
# This one fails when it gives up, after 64 MB, on a writer that may never end.
signoff_relay() { cat 2>/dev/null || [ $(head -c 67108864 | wc -c) -lt 67108864 ]; }
# Its arguments: the exit codes, `--`, `return` or `exit`, and then a rule and a name for each writer.
signoff_pipe_status() {
  local codes=() at=0 code leave
  while [ "$1" != -- ]; do codes+=("$1"); shift; done
  leave=$2
  shift 2
  while [ $# -gt 0 ]; do
    code=${codes[at]}
    if [ "$1" = endless ]; then
      at=$((at + 1))
    else
      if [ "${codes[at + 1]}" != 0 ]; then
        echo "signoff: \`$2\` was cut off 64 MB after its reader left, so its exit code does not count." >&2
      elif [ "$code" != 0 ] && [ "$1" != ignored ] && [ "$1$code" != search1 ]; then
        echo "signoff: \`$2\` exited $code, and a pipe hides no failure." >&2
        $leave "$code"
      fi
      at=$((at + 2))
    fi
    shift 2
  done
  return "${codes[at]}"
}
"""


@cache
def in_shell(command: str) -> tuple[str, ...]:
    """The program and the arguments that run a command."""
    if os.name == "nt":
        return in_cmd(command)
    bash = shutil.which("bash")
    shell, preamble, script = bash or "/bin/sh", "", command
    if re.search(r"(?<!\|)\|(?!\|)", command) and not _OWN_PIPE_HANDLING.search(command):
        guarded = _with_guarded_pipes(command) if bash else None
        if guarded is None or not _is_complete(guarded, shell):
            preamble = _PIPEFAIL
        elif guarded != command:
            preamble, script = _FUNCTIONS, guarded
    if "\n" in script:
        script = _strict(script, shell)
    return (shell, "-c", preamble + script)


def in_cmd(command: str) -> tuple[str, ...]:
    """The same for Windows. The reaper knows these options, and passes the text on as it is."""
    lines = filter(str.strip, command.splitlines())
    return (os.environ.get("COMSPEC", "cmd.exe"), *CMD_OPTIONS, " && ".join(lines))


def _with_guarded_pipes(command: str) -> str | None:
    """The command with each pipeline's failures made to count, or None if it cannot be parsed."""
    script = os.fsencode(command)
    pipelines = find_pipelines(script)
    if pipelines is None:
        return None
    insertions = [insertion for pipeline in pipelines for insertion in _guards(pipeline)]
    for position, text in sorted(insertions, reverse=True):
        script = script[:position] + os.fsencode(text) + script[position:]
    return os.fsdecode(script)


def _guards(pipeline: PipedCommands) -> list[tuple[int, str]]:
    """What to insert where, to make `{ a | RELAY | b; signoff_pipe_status ...; }` of `a | b`."""
    commands = pipeline.commands
    # After grep and the like, a mere non-zero status would read as "no match", which `!` or `if` can turn into a pass.
    arguments = ["return" if pipe_rules.only_display(commands[1:]) else "exit"]
    insertions = [(pipeline.start, "{ ")]
    for number, is_endless in enumerate(pipe_rules.endless(commands[:-1])):
        writer = commands[number]
        arguments += ["endless" if is_endless else pipe_rules.rule_for(commands, number), one_line(writer, 80)]
        if not is_endless:
            relay = "signoff_relay_all" if pipe_rules.runs_checks(writer) else "signoff_relay"
            insertions.append((pipeline.pipes[number], f" {relay} | "))
    return [*insertions, (pipeline.end, f'; signoff_pipe_status "${{PIPESTATUS[@]}}" -- {shlex.join(arguments)}; }}')]


def _is_complete(script: str, shell: str) -> bool:
    """Whether the shell can parse the script."""
    parsed = subprocess.run([shell, "-n"], input=os.fsencode(script), capture_output=True, check=False)
    return not parsed.returncode and not parsed.stderr


def _strict(script: str, shell: str) -> str:
    """The script, made to stop after any whole command that fails. `set -e` would overlook `a && b` and `! a`."""
    lines, start = script.split("\n"), 0
    result = []
    for number, line in enumerate(lines):
        result.append(line)
        if _is_complete("\n".join(lines[start : number + 1]), shell) and not line.endswith("\\"):
            result.append(_STOP_ON_FAILURE)
            start = number + 1
    return "\n".join(result)
