"""Stands in for a PID namespace where there is no bubblewrap: `python reaper.py SUPERVISOR_PID COMMAND...`

It runs the command, and ends all of its descendants when the command ends, when it is told to,
or when the supervisor dies. It runs as a script, and so imports nothing from Signoff.
"""

import ctypes
import signal
import subprocess
import sys
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36
CMD_OPTIONS = ("/d", "/s", "/c")
"""With /s, `cmd` takes away the outermost pair of quotes, and leaves all others."""


def main(supervisor_pid: str, *command: str) -> int:
    if sys.platform == "linux":  # orphans become our children; elsewhere we must have seen them in time
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    stopped: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: stopped.append(number))
    supervisor = psutil.Process(int(supervisor_pid))
    me = psutil.Process()
    try:
        child = subprocess.Popen(windows_command_line(command) if sys.platform == "win32" else command)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    seen: set[psutil.Process] = set()
    while child.poll() is None and not stopped and _is_alive(supervisor):
        seen = {process for process in seen if process.is_running()} | set(me.children(recursive=True))
        with suppress(subprocess.TimeoutExpired):
            child.wait(0.25)
    code = child.poll()
    while living := [process for process in seen | set(me.children(recursive=True)) if _is_alive(process)]:
        if not sum(map(_kill, living)):
            break
    if code is None:
        return 1
    return code if code >= 0 else 128 - code  # as a shell reports a signal


def windows_command_line(command: tuple[str, ...]) -> str:
    """Windows takes a command as one text. Most programs expect a backslash before a quote, but `cmd` does not."""
    if command[1:-1] == CMD_OPTIONS:
        return f'{subprocess.list2cmdline(command[:-1])} "{command[-1]}"'
    return subprocess.list2cmdline(command)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _kill(process: psutil.Process) -> bool:
    try:
        process.kill()
    except psutil.AccessDenied:
        return False
    except psutil.NoSuchProcess:
        pass
    return True


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
