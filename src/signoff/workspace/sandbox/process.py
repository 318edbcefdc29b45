"""A process that we started, with all of its descendants."""

import asyncio
import os
import signal
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from signoff.core.errors import SignoffError
from signoff.workspace.sandbox import bubblewrap, seatbelt
from signoff.workspace.sandbox.policy import Policy

PIPE = asyncio.subprocess.PIPE
DEVNULL = asyncio.subprocess.DEVNULL
STDOUT = asyncio.subprocess.STDOUT
ON_MACOS = sys.platform == "darwin"
_LONGEST_LINE = 64 * 1024 * 1024


class Sandbox:
    """Bubblewrap, or Seatbelt on macOS, where it works and is wanted. Otherwise processes are only tracked."""

    def __init__(self, *, wanted: bool, layers: Path | None = None) -> None:
        """Overlays can be used if a folder is named in which, or below which, their upper layers will be."""
        self.name = "Seatbelt" if ON_MACOS else "bubblewrap"
        why_unusable = seatbelt.why_unusable if ON_MACOS else bubblewrap.why_unusable
        self.weakness = why_unusable() if wanted else f"{self.name} is switched off"
        """Why nothing is confined."""
        self.why_no_mounts = self.weakness or ("Seatbelt has no mounts" if ON_MACOS else None)
        self._overlay_method = bubblewrap.overlay_method(layers) if layers and self.mounts else None

    @property
    def has_overlays(self) -> bool:
        return self._overlay_method is not None

    @property
    def confines(self) -> bool:
        """Whether a policy's limits on reading and writing hold."""
        return self.weakness is None

    @property
    def mounts(self) -> bool:
        """Whether one folder can also be shown in the place of another, as a copy at the project's own path is."""
        return self.why_no_mounts is None

    def temp_as_seen(self, policy: Policy) -> Path:
        return bubblewrap.TMP if self.mounts else policy.temp

    def variables(self, policy: Policy) -> dict[str, str]:
        """What is set for a process under this policy, over the variables that it is given."""
        env = {**policy.variables, "PWD": str(policy.workspace)}  # opencode believes $PWD over its real folder
        if self.mounts:
            return env | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(bubblewrap.TMP))
        return env | seatbelt.variables(policy) if self.confines else env

    async def spawn(
        self, command: Sequence[str], policy: Policy, env: Mapping[str, str], *, stdin: int, stderr: int
    ) -> "ChildProcess":
        """Start a command under a policy.

        Call it on the main thread: bubblewrap dies with the thread that started it.
        """
        policy.temp.mkdir(parents=True, exist_ok=True)
        env = {**env, **self.variables(policy)}
        if self.mounts:
            wrapper = bubblewrap.command(policy, env, self._overlay_method)
        else:
            reaper = str(Path(__file__).with_name("reaper.py"))
            wrapper = [sys.executable, "-E", "-P", reaper, str(os.getpid())]
            if self.confines:  # the reaper stays outside, where the command cannot end it
                wrapper += seatbelt.command(policy, env)
        starting = asyncio.create_task(
            asyncio.create_subprocess_exec(
                *wrapper, *command, cwd=policy.workspace, env=env, limit=_LONGEST_LINE,
                stdin=stdin, stdout=PIPE, stderr=stderr, start_new_session=True,
            )
        )  # fmt: skip
        try:
            process = await asyncio.shield(starting)
        except asyncio.CancelledError:
            with suppress(OSError):  # asyncio itself would kill only the first process
                await ChildProcess(await starting, reaper_depth=int(self.mounts)).stop()
            raise
        except OSError as error:
            raise SignoffError(f"{command[0]} could not be started: {error.strerror}.") from None
        return ChildProcess(process, reaper_depth=int(self.mounts))


class ChildProcess:
    def __init__(self, process: asyncio.subprocess.Process, reaper_depth: int) -> None:
        assert process.stdout
        self.process = process
        self.stdout = process.stdout
        self._reaper_depth = reaper_depth

    async def end_strays(self) -> None:
        """End what has come loose from the main process, such as a background job that outlived its shell."""
        for _ in range(5):  # a stray may fork while we look
            if not (strays := self.strays()):
                return
            await _kill(strays)

    def descendants(self) -> list[psutil.Process]:
        try:
            return _living(psutil.Process(self.process.pid).children(recursive=True))
        except psutil.Error:
            return []

    def strays(self) -> list[psutil.Process]:
        """Orphans go to the sandbox's first process, or to the reaper. Its oldest child is the main process."""
        try:
            reaper = psutil.Process(self.process.pid)
            for _ in range(self._reaper_depth):
                reaper = reaper.children()[0]
            _, *orphans = sorted(reaper.children(), key=lambda process: (process.create_time(), process.pid))
            return _living([*orphans, *(child for orphan in orphans for child in orphan.children(recursive=True))])
        except (psutil.Error, IndexError, ValueError):
            return []

    def _end_the_first_process(self) -> None:
        if self._reaper_depth:
            os.killpg(self.process.pid, signal.SIGKILL)
        else:
            self.process.terminate()  # the reaper has children to end

    async def stop(self) -> None:
        if self.process.returncode is None:
            with suppress(psutil.Error, ProcessLookupError):
                if self._reaper_depth:  # or a bubblewrap that is starting could fork behind the listing
                    os.killpg(self.process.pid, signal.SIGSTOP)
                try:
                    descendants = psutil.Process(self.process.pid).children(recursive=True)
                finally:
                    self._end_the_first_process()
                await _kill(descendants)
        if self.process.stdin:
            self.process.stdin.close()
        with suppress(TimeoutError):  # a process that escaped could hold a pipe open for ever
            await asyncio.wait_for(self.process.wait(), 5)


def _living(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    living = []
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


async def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    for _ in range(500):
        if not (processes := _living(processes)):
            return
        await asyncio.sleep(0.01)


class Output:
    """The start and the end of a stream, however long it is."""

    def __init__(self, limit: int) -> None:
        self._limit = limit // 2
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

    async def drain(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(1 << 16):
            self._size += len(chunk)
            room = self._limit - len(self._head)
            self._head += chunk[:room]
            self._tail += chunk[room:]
            del self._tail[: -self._limit]

    @property
    def is_cut(self) -> bool:
        return self._size > len(self._head) + len(self._tail)

    @property
    def text(self) -> str:
        gap = self._size - len(self._head) - len(self._tail)
        middle = f"\n[... {gap:,} bytes left out ...]\n".encode() if gap else b""
        return (self._head + middle + self._tail).decode(errors="replace")
