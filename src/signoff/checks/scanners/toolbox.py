"""Starts tools in the sandbox, with none of the user's secrets or settings."""

import os
import sys
from collections.abc import Awaitable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from signoff.checks.scanners.install import ToolInstaller, search_path, tools_folder
from signoff.checks.scanners.process import ToolOutput, run_to_end
from signoff.checks.scanners.report import Issue, Report, ToolError
from signoff.config.files import remove_folder
from signoff.config.home import Home
from signoff.workspace.sandbox.policy import Policy, private_paths
from signoff.workspace.sandbox.process import Sandbox

TIME_LIMIT = 300.0


class Toolbox:
    def __init__(self, home: Home, sandbox: Sandbox, folder: Path) -> None:
        self.folder = folder
        """A private folder for one scan."""
        self._home, self._sandbox, self._installer = home, sandbox, ToolInstaller(home)

    async def run(
        self, name: str, *arguments: str, at: Path, writes: bool = False, env: Mapping[str, str] = {}
    ) -> ToolOutput:
        """Run a tool in the folder `at`, which is read-only unless it `writes`."""
        program, temp = await self._installer.find(name), self.folder / f"temp-{name}"
        policy = Policy(
            workspace=at,
            temp=temp,
            writable=(temp,),
            read_only=(tools_folder(self._home), at / ".git"),
            hidden=tuple(private_paths(self._home)),
            wanted=(Path(program), Path(sys.base_prefix)),
            frozen=not writes,
        )
        return await run_to_end(self._sandbox, [program, *arguments], policy, {**_environment(temp), **env}, TIME_LIMIT)


@contextmanager
def open_toolbox(home: Home, sandbox: Sandbox, scratch: Path) -> Iterator[Toolbox]:
    """A toolbox in a fresh folder, so that nothing is left of an earlier scan."""
    scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(mkdtemp(prefix="scan-", dir=scratch)).resolve()
    try:
        yield Toolbox(home, sandbox, folder)
    finally:
        remove_folder(folder)


async def reported(name: str, work: Awaitable[Iterable[Issue]]) -> Report:
    """Await one tool's issues. If the tool fails, its report says that it was skipped, and is never a clean one."""
    try:
        issues = sorted(await work, key=lambda issue: (issue.path, issue.line, issue.rule, issue.message))
    except (ToolError, OSError) as error:
        return Report(name, skipped=str(error))
    except (ValueError, LookupError, TypeError) as error:  # a copy from PATH may be of any version
        return Report(name, skipped=f"its output was not understood ({type(error).__name__}: {error})")
    return Report(name, tuple(issues))


def _environment(temp: Path) -> dict[str, str]:
    env = {name: os.environ[name] for name in ("SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ}
    env |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR"), str(temp))
    return env | {"PATH": search_path(), "PYTHONUTF8": "1", "PYTHONSAFEPATH": "1", "NO_COLOR": "1"}
