"""Each project's lessons."""

import json
from collections.abc import Sequence

import sqlalchemy as sa

from signoff.core.events import Lesson
from signoff.store.log import Store
from signoff.store.schema import lessons

MOST_LESSONS = 200


def recall(store: Store, project: str) -> list[Lesson]:
    """A project's lessons, newest first."""
    query = sa.select(lessons.c.data).where(lessons.c.project == project).order_by(lessons.c.id.desc())
    with store.transaction() as connection:
        return [Lesson(**json.loads(data)) for data in connection.scalars(query)]


def remember(store: Store, project: str, run: str, learnt: Sequence[Lesson]) -> None:
    """Store a run's lessons. They replace those that the run left when it stopped before."""
    own = lessons.c.project == project
    newest = sa.select(lessons.c.id).where(own).order_by(lessons.c.id.desc()).limit(MOST_LESSONS)
    with store.transaction() as connection:
        connection.execute(lessons.delete().where(lessons.c.run == run))
        for lesson in learnt:
            connection.execute(lessons.insert().values(project=project, run=run, data=json.dumps(lesson.model_dump())))
        connection.execute(lessons.delete().where(own, lessons.c.id.not_in(newest)))


def forget(store: Store, project: str) -> None:
    with store.transaction() as connection:
        connection.execute(lessons.delete().where(lessons.c.project == project))
