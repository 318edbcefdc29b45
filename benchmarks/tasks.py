"""The tasks that the benchmarks of a run share. The engines are real, and the model is a script on loopback."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rig import MEND, NO, YES, Rig

from signoff.providers.scripted.script import Command, Request, Step, Words


@contextmanager
def scratch_rig() -> Iterator[Rig]:
    with TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder, Rig(Path(folder)) as rig:
        rig.env["SIGNOFF_WHOLE_SUITE"] = "false"  # what is measured is Signoff, and not the project's tests
        rig.judge = lambda request: Words(YES if "title.lower().split()" in request.prompt else NO)
        yield rig


def take_steps(rig: Rig, turns: int, also: str = "true") -> list[float]:
    """Each turn edits a file, and the last mends the bug. Returns a list that gets the time at which each begins."""
    starts: list[float] = []

    def agent(request: Request) -> Step:
        if request.results:
            rig.requests[:] = rig.judged[-20:]  # the rig would keep every request
            return Words("One step further.")
        starts.append(time.perf_counter())
        return Command(f"{also}; echo {len(starts)} > step.txt" if len(starts) < turns else MEND)

    rig.agent(agent)
    return starts


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
