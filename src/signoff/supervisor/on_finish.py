"""What follows the end of a run: its reports, its lessons and the user's command."""

import asyncio
import json
import os

from signoff.core.memory import lessons_of
from signoff.core.text import duration, one_line
from signoff.store import memory
from signoff.store.log import RunLog
from signoff.supervisor.prepare import Job
from signoff.supervisor.reports import views
from signoff.supervisor.reports.files import write_reports
from signoff.workspace.sandbox.policy import Policy
from signoff.workspace.sandbox.process import PIPE, STDOUT, Output, Sandbox
from signoff.workspace.sandbox.shell import in_shell

ON_END_TIMEOUT = 60


def write_reports_and_lessons(job: Job, log: RunLog) -> None:
    write_reports(log.store, log.run, job.home.run_folder(log.run))
    if log.state.has_agent and not log.state.parent and job.settings.lessons:
        memory.remember(log.store, log.state.workspace, log.run, lessons_of(log.state))


async def call_on_end(command: str | None, log: RunLog) -> None:
    """Run the user's `on_end` command. It runs unconfined, so not in the workspace, whose files the agent wrote."""
    if not log.state.has_agent or log.state.parent or not command or not (ended := log.state.ended):
        return
    home = log.store.home
    facts = {
        "SIGNOFF_RUN": log.run,
        "SIGNOFF_STATUS": ended.status,
        "SIGNOFF_REASON": one_line(ended.reason.replace("\0", " "), 2000).encode(errors="replace").decode(),
        "SIGNOFF_WORKSPACE": log.state.workspace,
        "SIGNOFF_REPORT": str(home.run_folder(log.run) / "report.md"),
    }
    policy = Policy(workspace=home.config, temp=home.config)
    output = Output(400)
    child = await Sandbox(wanted=False).spawn(
        in_shell(command), policy, {**os.environ, **facts}, stdin=PIPE, stderr=STDOUT
    )
    assert child.process.stdin
    try:
        child.process.stdin.write(json.dumps(views.result(log.run, ended.status, log.state)).encode() + b"\n")
        child.process.stdin.close()
        async with asyncio.timeout(ON_END_TIMEOUT):
            await output.drain(child.stdout)
            if code := await child.process.wait():
                log.notice(f"The on_end command exited {code}. {one_line(output.text, 400)}".strip())
    except TimeoutError:
        log.notice(f"The on_end command was stopped after {duration(ON_END_TIMEOUT)}.")
    finally:
        await child.stop()
