"""A swarm's task graph."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from signoff.core.errors import InputError
from signoff.core.record import Record
from signoff.core.text import some

MOST_TASKS = 100


def _listed(value: object) -> object:
    if value in (None, ""):
        return []
    return value if isinstance(value, list | tuple) else [value]


class Task(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str = Field(min_length=1, max_length=80)
    title: str = Field(min_length=1)
    brief: Annotated[str, BeforeValidator(lambda text: text or "")] = ""
    files: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    risk_level: Annotated[
        Literal["low", "medium", "high"], BeforeValidator(lambda risk: str(risk or "low").strip().lower())
    ] = "low"
    depends_on: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    check: str | None = None


def parse_plan(text: str) -> tuple[Task, ...]:
    """The tasks, each after those that it depends on."""
    try:
        data = json.loads(text)
        items = data["tasks"] if isinstance(data, dict) and "tasks" in data else data
        if not isinstance(items, list) or not 0 < len(items) <= MOST_TASKS:
            raise InputError(f"A plan is a JSON list of 1 to {MOST_TASKS} tasks.")
        tasks = TypeAdapter(list[Task]).validate_python(items)
    except ValidationError as error:
        position, *field = error.errors()[0]["loc"]
        raise InputError(
            f"Task {int(position) + 1}, {field[0] if field else 'as a whole'}: {error.errors()[0]['msg']}."
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"The plan is not valid JSON: {error}.") from None
    _refuse_misspelt_keys(items)
    return _in_order(
        [task.model_copy(update={"files": tuple(_inside(task, path) for path in task.files)}) for task in tasks]
    )


def _refuse_misspelt_keys(items: list[dict[str, object]]) -> None:
    """Other keys are passed over, but a dependency or a risk must not be lost to its spelling."""
    for position, item in enumerate(items, 1):
        for key in item.keys() - Task.model_fields.keys():
            if re.match(r"\W*(?:dep|risk|file|check)", key, re.IGNORECASE):
                raise InputError(f"Task {position} has the key “{key}”. The keys are {some(Task.model_fields)}.")


def _inside(task: Task, path: str) -> str:
    plain = posixpath.normpath(path.replace("\\", "/"))
    if re.match(r"[/~]|[A-Za-z]:|\.\.(?:/|$)", plain) or ".git" in plain.lower().split("/") or "\0" in plain:
        raise InputError(f"Task {task.id} names {path}, which is outside the workspace or in .git.")
    return plain


def _in_order(tasks: list[Task]) -> tuple[Task, ...]:
    by_id = {task.id: task for task in tasks}
    if twice := [name for name, times in Counter(task.id for task in tasks).items() if times > 1]:
        raise InputError(f"More than one task has the id {twice[0]}.")
    for task in tasks:
        if unknown := [name for name in task.depends_on if name not in by_id]:
            raise InputError(f"Task {task.id} depends on an unknown id: {some(unknown)}.")
    try:
        order = list(
            TopologicalSorter({**dict.fromkeys(by_id, ()), **{t.id: t.depends_on for t in tasks}}).static_order()
        )
    except CycleError as error:
        raise InputError(f"The tasks depend on each other in a cycle: {' → '.join(error.args[1])}.") from None
    return tuple(by_id[name] for name in order)


def overlap(ours: Iterable[str], theirs: Sequence[str]) -> bool:
    """Whether two tasks' lists of files share one. An entry may be a file, a folder or a pattern."""
    return any(_covers(one, other) or _covers(other, one) for one in ours for other in theirs)


def _covers(outer: str, inner: str) -> bool:
    return outer in (".", inner) or inner.startswith(f"{outer}/") or fnmatchcase(inner, outer)
