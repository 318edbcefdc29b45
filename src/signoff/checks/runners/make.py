"""The `test` target of a Makefile, which starts another runner."""

import re

from signoff.checks.runners.base import FilePatterns, Project, Runner
from signoff.config.files import peek


def _detect(project: Project) -> str | None:
    return "make test" if re.search(r"^test\s*:", peek(project.files / "Makefile"), re.MULTILINE) else None


RUNNER = Runner(
    name="make",
    files=FilePatterns(build="Makefile makefile GNUmakefile *.mk"),
    detect=_detect,
    detected_by="/Makefile",
    aliases=("make test",),
)
