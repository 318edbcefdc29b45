"""How long pages take to open in Chromium: a long run beside a short one, and a full board beside a small one.

The logs are made up, and written through the store as a run's are.
"""

import time
from functools import partial
from statistics import median

from browser import Server, visit
from playwright.sync_api import Page
from rig import Rig
from tasks import scratch_rig, seconds

from signoff.config.home import Home
from signoff.core import events as e
from signoff.core.findings import CommandResult
from signoff.core.limits import Limits
from signoff.core.protocol.model import protocol_from_goal
from signoff.core.redact import Redactor
from signoff.core.ruling import Observed, rule_on
from signoff.store.log import RunLog, Store

ROUNDS = 9


def store_of(rig: Rig) -> Store:
    folder = rig.home / "signoff"
    return Store(Home(folder, folder, folder / "state"))


def made_up_run(rig: Rig, store: Store, turns: int, calls: int) -> RunLog:
    started = e.RunStarted(
        brief=protocol_from_goal("It works.", ["check"]), workspace=str(rig.project), limits=Limits()
    )
    log, result = store.create(started, Redactor()), CommandResult(command="check", exit_code=1, output="", seconds=1)
    log.record(e.WorkspaceOpened(snapshot=e.Snapshot(id="0", tree="0"), rules=e.IgnoreRules()))
    log.record(e.BaselineTaken(results=(result,)))
    for turn in range(1, turns + 1):
        log.record(e.TurnStarted(phase="build", number=turn, prompt="Go on."))
        for call in range(calls):
            log.record(e.ToolCalled(call=str(call), tool="bash", input=f"cat {call}"))
            log.record(e.ToolReturned(call=str(call), output="a line\n" * 20, ok=True))
            log.record(e.TokensUsed(model="made-up", input=1000, output=10))
        log.record(e.TurnEnded(outcome="completed"))
        log.record(e.Checkpointed(snapshot=e.Snapshot(id=str(turn), tree=str(turn)), touched=("a.py",)))
        log.record(e.CommandRan(result=result))
        log.record(rule_on(log.state, Observed(), None))
    return log


def opening(page: Page, url: str, last_part: str) -> float:
    page.goto("about:blank")
    return seconds(lambda: (page.goto(url, wait_until="commit"), page.locator(last_part).last.wait_for()))


def side_by_side(page: Page, small: str, large: str, last_part: str) -> str:
    pairs = [(opening(page, small, last_part), opening(page, large, last_part)) for _ in range(ROUNDS + 1)][1:]
    return ratio(*(median(times) for times in zip(*pairs, strict=True)))


def ratio(small: float, large: float) -> str:
    return f"{large / small:.2f} ({large:.2f} s and {small:.2f} s)"


def delay(page: Page, log: RunLog, number: int) -> float:
    time.sleep(number / 23)  # at another point of the page's rhythm each time
    log.record(e.AgentSaid(text=f"Message {number}."))
    return seconds(
        partial(page.wait_for_function, "t => document.body.innerText.includes(t)", arg=f"Message {number}.")
    )


def main() -> None:
    with scratch_rig() as rig:
        store = store_of(rig)
        short, long = made_up_run(rig, store, 5, 5), made_up_run(rig, store, 500, 65)
        server = Server(rig)
        with visit(server) as page:
            runs = (f"{server.base}/run/{log.run}" for log in (short, long))
            print(
                f"A run of {long.last + 1:,} events over one of {short.last + 1}:",
                side_by_side(page, *runs, ".chart svg"),
            )
            delays = [delay(page, long, number) for number in range(20)]
            print(f"From an event to the open page: {median(delays):.2f} s, and {max(delays):.2f} s at most")
            times = []
            for total in (25, 1000):
                for _ in range(total - len(store.runs())):
                    made_up_run(rig, store, 0, 0).record(e.RunEnded(status="done", reason=""))
                times.append(median(opening(page, f"{server.base}/run", "a.run") for _ in range(ROUNDS)))
            print("A board of 1,000 runs over one of 25:", ratio(*times))


if __name__ == "__main__":
    main()
