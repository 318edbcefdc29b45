"""Maven, whose JUnit reports are read from the workspace like those of any other command."""

import re

from signoff.checks.runners.base import FilePatterns, Project, Runner


def _detect(project: Project) -> str | None:
    return "mvn -q test" if (project.files / "pom.xml").exists() else None


RUNNER = Runner(
    name="maven",
    files=FilePatterns(tests="*Test.java *Tests.java", build="pom.xml"),
    detect=_detect,
    detected_by="/pom.xml",
    load_errors=(re.compile(r"^\[ERROR\] (?P<error>.*\.java:\[\d+,\d+\] .*)", re.MULTILINE),),
)
