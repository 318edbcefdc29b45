"""Bare `signoff hook`, as an agent calls it. It starts without the command line's libraries."""

import os
import sys

from signoff.config.home import Home
from signoff.core.errors import InputError
from signoff.workflows.gate.answer import answer
from signoff.workflows.gate.messages import PROMPT, HookInput, HookOutput, not_checked, read_input


def answer_the_agent() -> int:
    """Returns the exit code. It is never 2, which would block the user's prompt or hold the agent for ever."""
    data = sys.stdin.buffer.read()
    if os.environ.get("SIGNOFF_SUPERVISED"):  # that agent's own run reviews its work
        return 0
    try:
        message = read_input(data)
    except InputError as error:
        print(f"error: {error} Nothing was checked.", file=sys.stderr)
        return 1
    if message and (text := _answer_or_error(message).as_json()):
        print(text)
    return 0


def _answer_or_error(message: HookInput) -> HookOutput:
    home = Home.find()
    try:
        return answer(home, message)
    except Exception as error:  # noqa: BLE001 - whatever has gone wrong, the user must hear that nothing was checked
        from signoff.config.bugs import is_expected, known_secrets, report_bug
        from signoff.core.text import one_line

        secrets = known_secrets(home)
        why = one_line(secrets.text(str(error)), 600) if is_expected(error) else report_bug(error, home.state, secrets)
    if message.event == PROMPT:
        return HookOutput(f"Signoff could not take its snapshot, so the work on this prompt is not checked. {why}")
    return not_checked(why)
