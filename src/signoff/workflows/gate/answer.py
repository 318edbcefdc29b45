"""Decides what a hook answers. It loads the snapshots and the review only when files have changed."""

import os
from pathlib import Path

from signoff.config.home import Home
from signoff.workflows.gate.messages import PROMPT, SILENCE, HookInput, HookOutput, not_checked
from signoff.workflows.gate.permissions import ACCEPT, accepts_the_work, freed_tests
from signoff.workflows.gate.records import GateRecord, GateRecords


def answer(home: Home, message: HookInput) -> HookOutput:
    records = GateRecords(home)
    home.create()
    records.folder.mkdir(exist_ok=True)
    record = records.of_session(message.session)
    try:
        if message.event == PROMPT:
            return _on_prompt(home, record, message)
        return _with_warnings(_on_stop(home, record, message), record, message.cwd)
    finally:
        records.save(record)


def _on_prompt(home: Home, record: GateRecord, message: HookInput) -> HookOutput:
    """The files become the base, unless they may hold work that has not passed."""
    accepts = accepts_the_work(message.prompt)
    output = SILENCE
    if accepts or not _base_still_serves(record, message.cwd):
        from signoff.workflows.gate.project import start_afresh

        output = start_afresh(home, record, message.cwd, accepts=accepts)
    elif record.settings_at_stop not in ("", record.settings_now()):  # between a stop and a prompt, the user edits
        from signoff.workflows.gate.project import read_settings

        read_settings(home, record)
    record.settings_at_stop = ""
    record.is_open = True
    record.refusals = 0
    if record.base:
        asked = freed_tests(message.prompt, Path(record.root), message.cwd)
        if not set(asked) <= set(record.tests_may_change):
            record.tests_may_change = sorted({*record.tests_may_change, *asked})
            record.verdict_on = ""  # the same files may now pass
    return output


def _base_still_serves(record: GateRecord, cwd: Path) -> bool:
    if not record.base or not os.path.isdir(record.root):
        return False
    if record.is_open:
        return True
    return record.covers(cwd) and record.settings_now() == record.settings_read and record.is_up_to_date()


def _on_stop(home: Home, record: GateRecord, message: HookInput) -> HookOutput:
    if not record.base:
        if record.is_open:  # the user has heard why at the prompt, or has switched the gate off
            return SILENCE
        return not_checked("The gate has no snapshot from before it, and will take one at your next prompt.")
    if not record.is_up_to_date():
        from signoff.workflows.gate.snapshots import GateSnapshots

        GateSnapshots(home, Path(record.root)).read_files(record)
    if record.seen == record.base_tree:
        record.close()
        return SILENCE
    if record.seen == record.verdict_on and not record.refusals:
        return HookOutput(
            f"Signoff: earlier work in this folder has still not passed. `signoff show {record.verdict_run}` says why. "
            f"To keep it as it is, start a prompt with “{ACCEPT}”."
        )
    from signoff.workflows.gate.review import review

    return review(home, record, message.last_words)


def _with_warnings(output: HookOutput, record: GateRecord, cwd: Path) -> HookOutput:
    """Add what the user must know once the agent stops, and no review says."""
    if not record.base:
        return output
    settings = record.settings_at_stop = record.settings_now()
    if output.for_the_agent:
        return output
    lines = [output.for_the_user]
    if settings != record.settings_read and record.is_news(settings):
        lines.append(
            "Signoff: signoff.toml was edited during this work. It sets how later work is checked, so look at it."
        )
    if not record.covers(cwd) and record.is_news(str(cwd)):
        lines.append("Signoff: the agent has moved to another folder or repository, where this work was not checked.")
    return HookOutput("\n".join(filter(None, lines)))
