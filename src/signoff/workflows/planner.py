"""Has a model split a protocol into tasks. It can read the project, but not write it."""

import json
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from signoff.config.files import read_text
from signoff.config.prompts import render
from signoff.config.settings import Settings
from signoff.core.errors import InputError, SignoffError
from signoff.core.plan import MOST_TASKS, Task, parse_plan
from signoff.core.protocol.model import Protocol
from signoff.core.state import State
from signoff.core.text import one_line
from signoff.providers.launcher import Launcher
from signoff.providers.models.base import Message, ModelError, Recorder
from signoff.providers.models.retrying import RetryingModel
from signoff.providers.models.session import SessionModel


def read_plan(file: Path, root: Path) -> tuple[Task, ...]:
    text = read_text(file)
    try:
        return _within(parse_plan(text), root)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


async def make_plan(
    launcher: Launcher, settings: Settings, protocol: Protocol, record: Recorder, state: State | None = None
) -> tuple[Task, ...]:
    name = settings.planner_model or settings.model
    limits = settings.model_copy(update={"silence": settings.planner_silence})
    session = SessionModel(name or "the default model", partial(launcher.engine, "plan", name), limits, record)
    model = RetryingModel(session, settings.retry_wait, settings.judge_patience, record, state)
    messages = [
        Message(
            "user", render("split", protocol=protocol, folder=launcher.root, has_judge=settings.judge, most=MOST_TASKS)
        )
    ]
    try:
        for _ in range(2):
            reply = await model.reply(messages)
            try:
                return _within(parse_plan(_last_list_in(reply)), launcher.root)
            except InputError as error:
                problem = str(error)
                messages += [
                    Message("assistant", reply),
                    Message("user", f"{problem} Answer with the whole list, corrected."),
                ]
    except ModelError as error:
        raise SignoffError(f"The planner, {model.name}, could not be used: {error.ending.detail}") from None
    finally:
        await model.close()
    raise SignoffError(f"The planner gave no usable plan in two tries. {problem} It wrote: {one_line(reply, 200)}")


def _last_list_in(reply: str) -> str:
    found, end = reply, 0
    for start in (match.start() for match in re.finditer(r"\[\s*\{", reply)):
        with suppress(ValueError, RecursionError):
            if start >= end:
                end = json.JSONDecoder().raw_decode(reply, start)[1]
                found = reply[start:end]
    return found


def _within(tasks: tuple[Task, ...], root: Path) -> tuple[Task, ...]:
    for task in tasks:
        if outside := next(
            (path for path in task.files if not Path(os.path.realpath(root / path)).is_relative_to(root)), None
        ):
            raise InputError(f"Task {task.id} names {outside}, which a link leads outside the workspace.")
    return tasks
