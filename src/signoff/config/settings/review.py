"""The settings of the review."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from signoff.config.settings.values import Globs, Names, UsersOnly
from signoff.core.limits import ReviewLimits, SecondsOrZero


def _inside(globs: tuple[str, ...]) -> tuple[str, ...]:
    if any(
        glob.startswith("/") or not glob.strip("./") or re.search(r"\.\.|[^/]\*\*|\*\*[^/]", glob) for glob in globs
    ):
        raise ValueError("write each from the top of the workspace, as in out/**/*.xml")
    return globs


class ReviewSettings(ReviewLimits):
    """What a review runs, and what it lets the agent change."""

    protect: Globs = Field((), description="Files that the agent may not change, in gitignore syntax.")
    tests_may_change: Globs = Field((), description="Tests that the work may change, in gitignore syntax.")
    hidden: UsersOnly[str | None] = Field(None, description="A folder of tests that the agent never sees.")
    whole_suite: bool = Field(True, description="Run the project's whole suite, in which only new failures count.")
    suite: str | None = Field(
        None, description="The project's test command, for `whole_suite` and `keep_green`. The default is detected."
    )
    junit: Annotated[Names, AfterValidator(_inside)] = Field(
        (), description="More places where checks write JUnit XML, such as `out/**/*.xml`."
    )
    mutation_time: SecondsOrZero | None = Field(
        None,
        description=(
            "The time for testing the tests with small faults; `0s` switches that off. "
            "The default is three runs of the suite, and at least 20s."
        ),
    )
    scan: bool = Field(False, description="Run linters and security scanners on what changed.")
    fix: bool = Field(False, description="Tidy changed Python files, unless that makes a check worse.")
