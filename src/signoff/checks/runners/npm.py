"""The `test` script of package.json, which starts another runner."""

import re
from pathlib import Path

from signoff.checks.runners.base import FilePatterns, Project, Runner
from signoff.config.files import peek

_COMMANDS_BY_LOCK = {
    "pnpm-lock.yaml": "pnpm test",
    "yarn.lock": "yarn test",
    "bun.lock": "bun run test",  # `bun test` would start bun's own runner, and not the script
    "bun.lockb": "bun run test",
}


def has_test_script(root: Path) -> bool:
    """Whether package.json has a `test` script other than the placeholder of `npm init`."""
    return bool(re.search(r'"test"\s*:\s*"(?!echo )', peek(root / "package.json")))


def _detect(project: Project) -> str | None:
    if not has_test_script(project.files):
        return None
    for lock, command in _COMMANDS_BY_LOCK.items():
        if (project.files / lock).exists():
            return command
    return "npm test"


RUNNER = Runner(
    name="npm",
    files=FilePatterns(build="package.json .npmrc .yarnrc* tsconfig*.json babel.config.* .babelrc*"),
    detect=_detect,
    detected_by="/package.json /pnpm-lock.yaml /yarn.lock /bun.lock /bun.lockb",
    aliases=("npm", "yarn", "pnpm", "bun", "jest", "vitest", "mocha"),
    load_errors=(re.compile(r"^(?P<error>\S.*\berror TS\d+: .*)", re.MULTILINE),),
)
