"""Django's `manage.py test`. It runs on unittest, whose module reads the results."""

from collections.abc import Sequence

from signoff.checks.runners import python
from signoff.checks.runners.base import FilePatterns, Project, Runner


def _detect(project: Project) -> str | None:
    if python.likeliest_runner(project.files) != "django":
        return None
    return f"{python.interpreter(project.root)} manage.py test --noinput"


def _select(paths: Sequence[str]) -> list[str]:
    """The files as names of modules, since Django takes no path of a file."""
    return ["--noinput", *(path.removesuffix(".py").replace("/", ".") for path in paths)]


RUNNER = Runner(
    name="django",
    files=FilePatterns(tests="tests.py", build="manage.py"),
    detect=_detect,
    detected_by=python.DETECTED_BY,
    aliases=("django",),
    commands=("manage.py test", "django-admin test", "django test"),
    suffixes=(".py",),
    select=_select,
)
