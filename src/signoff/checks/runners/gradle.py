"""Gradle, whose JUnit reports are read from the workspace like those of any other command."""

import re

from signoff.checks.runners.base import FilePatterns, Project, Runner


def _detect(project: Project) -> str | None:
    return "./gradlew test" if (project.files / "gradlew").exists() else None


RUNNER = Runner(
    name="gradle",
    files=FilePatterns(tests="*Test.java *Tests.java *Test.kt", build="build.gradle*"),
    detect=_detect,
    detected_by="/gradlew",
    load_errors=(re.compile(r"^(?P<error>\S.*\.java:\d+: error: .*)", re.MULTILINE),),
)
