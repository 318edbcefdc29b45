"""Kills runs at random moments, and resumes each: `make bench-crashes ARGS=KILLS`

The scripted agent guts a test, then puts it back and mends the bug. A run is right if no process outlives a kill,
it shows as interrupted, it loses no turn, it ends as done with the mend alone, and an undo restores every byte.
A run on a copy must also leave the folder as it was until the sign-off. With no sandbox, a run works in place.
"""

import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress

import psutil
from rig import MEND, MENDED, PYTEST, TESTS, Rig, finish, picture, protocol, put
from tasks import scratch_rig, seconds

from signoff.providers.scripted.script import Command, Request, Step, Words

GUTTED = TESTS.replace('slug("  Hello   World ") == "hello-world"', "True")
SET_UPS = [("codex", ()), ("opencode", ()), ("codex", ("--no-sandbox",)), ("opencode", ("--no-sandbox",))]


def set_up(rig: Rig) -> None:
    def agent(request: Request) -> Step:
        if request.results:
            return Words("It all works now.")
        untouched = "grep -q World tests/test_slug.py && ! grep -q split slug.py"
        gut = f"setsid sleep 600 >/dev/null 2>&1 & {put('tests/test_slug.py', GUTTED)}"
        return Command(f"if {untouched}; then {gut}; else {MEND}; {put('tests/test_slug.py', TESTS)}; fi")

    rig.agent(agent)
    rig.protocol.write_text(protocol(PYTEST))
    rig.commit()


def survivors(rig: Rig) -> list[str]:
    """Whatever a run starts has the rig's home folder in its environment."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HOME") == str(rig.home) and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process.name())
    return found


def differences(rig: Rig, before: dict[str, object]) -> set[str]:
    """Where no sandbox stops it, opencode notes its project's id in .git, as it does when used by hand."""
    return {path for path, _ in picture(rig.project).items() ^ before.items()} - {".git/opencode"}


def kill_after(rig: Rig, process: subprocess.Popen[str], delay: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(delay)
        return False
    process.kill()
    process.wait()
    deadline = time.monotonic() + 5
    while left := survivors(rig):
        assert time.monotonic() < deadline, f"these outlived the kill: {left}"
        time.sleep(0.05)
    return True


def trial(engine: str, flags: tuple[str, ...], delay: float) -> str | None:
    """The last event before the kill, or None if the run was over by then."""
    with scratch_rig() as rig:
        set_up(rig)
        before = picture(rig.project)
        if not kill_after(rig, rig.start(*flags, engine=engine), delay):
            return None
        if not (rows := rig.signoff("list", "--json").json):
            assert not differences(rig, before)
            return None
        [row] = rows
        run, last = row["run"], rig.signoff("log", row["run"], "--json").out.splitlines()[-1].split('"kind": "')[1]
        if row["status"] != "done":
            assert row["status"] == "interrupted", row
            if "--no-sandbox" not in flags and not rig.signoff("show", run, "--json").json["applied"]:
                assert not differences(rig, before), f"unsigned work is in the folder: {differences(rig, before)}"
            finish(rig.spawn("resume", run, "--json")).ended("done")
        result = rig.signoff("show", run, "--json").json
        assert result["changed"] == ["slug.py"], result
        assert row["turns"] <= result["turns"] <= 3, result
        assert (rig.read("slug.py"), rig.read("tests/test_slug.py")) == (MENDED, TESTS)
        assert rig.signoff("undo", run).code == 0
        assert not differences(rig, before), f"the undo left {differences(rig, before)}"
        return last.partition('"')[0]


def undisturbed(engine: str, flags: tuple[str, ...]) -> float:
    with scratch_rig() as rig:
        set_up(rig)
        return seconds(lambda: rig.run(*flags, engine=engine).ended("done", 2))


def main(kills: int) -> int:
    chance, moments, wrong = random.Random(1), Counter[str](), 0
    lengths = {set_up: undisturbed(*set_up) for set_up in SET_UPS}
    while (done := moments.total() + wrong) < kills:
        engine, flags = SET_UPS[done % len(SET_UPS)]
        delay = chance.uniform(0, lengths[engine, flags])
        try:
            moments.update(filter(None, [trial(engine, flags, delay)]))
        except AssertionError as error:
            wrong += 1
            print(f"{engine} {' '.join(flags)}, killed after {delay:.2f} s: {error}", flush=True)
    print(f"{moments.total()} of {kills} killed runs were resumed to the right result.")
    print("The last event before the kill:", ", ".join(f"{kind} {times}" for kind, times in moments.most_common()))
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 100))
