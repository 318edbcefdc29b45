"""Runs a tool to its end."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from signoff.checks.scanners.report import ToolError
from signoff.core.errors import SignoffError
from signoff.core.redact import without_credentials
from signoff.workspace.sandbox.policy import Policy
from signoff.workspace.sandbox.process import DEVNULL, PIPE, Sandbox


@dataclass(frozen=True)
class ToolOutput:
    code: int
    out: str
    err: str

    def expect(self, *codes: int) -> "ToolOutput":
        """Raise ToolError at any other exit code, or at a traceback: a crash exits with 1, as findings often do."""
        if self.code not in codes or re.search(r"^Traceback \(most recent call last\)", self.err, re.MULTILINE):
            raise ToolError(f"it failed with exit code {self.code}: {self.error_line}")
        return self

    @property
    def error_line(self) -> str:
        """The line that best says what went wrong, without the password that an index's address may hold."""
        lines = [line for line in (self.err.strip() or self.out.strip()).splitlines() if line.strip()]
        lines = [line for line in lines if line.startswith("ERROR")] or lines or ["no output"]
        return without_credentials(lines[-1]).strip()[:300]


async def run_to_end(
    sandbox: Sandbox, command: Sequence[str], policy: Policy, env: Mapping[str, str], seconds: float
) -> ToolOutput:
    """Run a command and collect its output. Raises ToolError if it cannot start or takes over `seconds`."""
    try:
        child = await sandbox.spawn(command, policy, env, stdin=DEVNULL, stderr=PIPE)
    except SignoffError as error:
        raise ToolError(str(error)) from None
    try:
        out, err = await asyncio.wait_for(child.process.communicate(), seconds)
        return ToolOutput(await child.process.wait(), out.decode(errors="replace"), err.decode(errors="replace"))
    except TimeoutError:
        raise ToolError(f"it timed out after {seconds:g} seconds") from None
    finally:
        await child.stop()
