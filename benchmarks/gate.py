"""How long `signoff hook` keeps an agent waiting when no review is needed, in projects of several sizes.

Each figure is the time on the clock, as the median of several calls. Bytecode is cached, as it is after an install.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 9
SIZES = (100, 2_000, 20_000)
SIGNOFF = str(Path(sys.executable).parent / "signoff")


def lay_out(project: Path, files: int) -> None:
    for number in range(files):
        file = project / f"package{number // 50}" / f"module{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"VALUE = {number}\n" * 100)
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "gc.auto=0"]
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "All"], ["gc", "-q"]):
        subprocess.run(["git", *identity, *arguments], cwd=project, check=True)


def seconds_for(event: str, project: Path, home: Path) -> float:
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "PYTHONPYCACHEPREFIX": f"{home}/bytecode"}
    message = json.dumps({"hook_event_name": event, "session_id": project.name, "cwd": str(project)})
    started = time.perf_counter()
    said = subprocess.check_output([SIGNOFF, "hook"], input=message, env=environment, text=True)
    assert not said, said
    return time.perf_counter() - started


def main() -> None:
    print(f"{'files':>7} {'stop':>8} {'prompt':>8} {'prompt after an edit':>22}")
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch, "home")
        for size in SIZES:
            project = Path(scratch, f"project-{size}")
            lay_out(project, size)
            stops, prompts, after_edits = [], [], []
            for number in range(ROUNDS):
                (project / "notes.txt").write_text(str(number))
                after_edits.append(seconds_for("UserPromptSubmit", project, home))
                stops.append(seconds_for("Stop", project, home))
                prompts.append(seconds_for("UserPromptSubmit", project, home))
                seconds_for("Stop", project, home)
            stop, prompt, after_edit = map(statistics.median, (stops, prompts, after_edits))
            print(f"{size:>7,} {stop:>6.2f} s {prompt:>6.2f} s {after_edit:>20.2f} s")


if __name__ == "__main__":
    main()
