"""Five independent tasks with a slow model: side by side, over one at a time."""

import json
import re
import time

from rig import protocol
from tasks import scratch_rig, seconds

from signoff.providers.scripted.script import Command, Request, Step, Words

TASKS, ANSWER_TIME = "abcde", 30


def slow_worker(request: Request) -> Step:
    if not (task := re.search(r"Write (\w)\.txt", request.prompt)):
        return Words("BLOCKED: a worker has failed, so this is no measurement.")
    time.sleep(ANSWER_TIME)
    name = task[1]
    return Words("Written.") if request.results else Command(f"echo {name} > {name}.txt")


def swarm(engine: str, at_once: int) -> float:
    with scratch_rig() as rig:
        plan = [
            {"id": n, "title": n, "brief": f"Write {n}.txt", "files": [f"{n}.txt"], "check": f"cat {n}.txt"}
            for n in TASKS
        ]
        (rig.root / "plan.json").write_text(json.dumps(plan))
        rig.protocol.write_text(protocol("cat " + " ".join(f"{name}.txt" for name in TASKS)))
        rig.agent(slow_worker)
        rig.judge = lambda _: Words("[MET] 1 — it is there\nDONE: yes")
        process = rig.start("--plan", rig.root / "plan.json", "--max-parallel", at_once, engine=engine, command="swarm")
        taken = seconds(process.communicate)
        assert process.returncode == 0
        return taken


if __name__ == "__main__":
    for name in ("codex", "opencode"):
        together, in_turn = swarm(name, len(TASKS)), swarm(name, 1)
        print(f"{name}: {together / in_turn:.2f} ({together:.0f} s and {in_turn:.0f} s)", flush=True)
