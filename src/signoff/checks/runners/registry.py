"""The list of test runners."""

from signoff.checks.runners import (
    bun,
    cargo,
    django,
    go,
    gradle,
    jest,
    make,
    maven,
    mocha,
    node,
    npm,
    pytest,
    tape,
    tox,
    unittest,
    vitest,
)
from signoff.checks.runners.base import Runner

# Where a project has several, the first one gives its test command.
RUNNERS: tuple[Runner, ...] = (
    pytest.RUNNER,
    unittest.RUNNER,
    django.RUNNER,
    npm.RUNNER,
    bun.RUNNER,
    jest.RUNNER,
    vitest.RUNNER,
    node.RUNNER,
    tape.RUNNER,
    mocha.RUNNER,
    cargo.RUNNER,
    go.RUNNER,
    maven.RUNNER,
    gradle.RUNNER,
    make.RUNNER,
    tox.RUNNER,
)
