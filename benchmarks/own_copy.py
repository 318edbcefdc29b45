"""What a run's own copy costs, beside the first snapshot that a run in place takes."""

import os
import shutil
from statistics import median

from rig import Rig
from tasks import scratch_rig, seconds

from signoff.config.home import Home
from signoff.config.settings import Settings
from signoff.workspace.copy import Copy
from signoff.workspace.history import History
from signoff.workspace.ignore import freeze_rules
from signoff.workspace.launcher import sandbox_for
from signoff.workspace.sandbox.view import View
from signoff.workspace.workspace import Workspace

FILES, ROUNDS, MEGABYTE = 50_000, 3, 1024 * 1024


def lay_out(rig: Rig) -> None:
    rig.write({f"data/{number // 100}/{number}.txt": f"{number}\n" * 200 for number in range(FILES)})
    (rig.project / "build").mkdir()
    for number in range(1024):
        (rig.project / f"build/{number}.bin").write_bytes(os.urandom(MEGABYTE))
    rig.git("init", "-q")
    rig.git("config", "gc.auto", "0")
    rig.commit()
    rig.git("gc", "-q")


def new_home(rig: Rig, name: str) -> Home:
    """Writes that are still on their way to the disk would slow the next step."""
    os.sync()
    home = Home(rig.root / name, rig.root / name, rig.root / name / "state")
    home.create()
    return home


def one_round(rig: Rig, number: int) -> dict[str, float]:
    root, home = rig.project, new_home(rig, f"in-place-{number}")
    in_place = seconds(lambda: Workspace(home, root, "run", freeze_rules(root)).snapshot())
    home, rules = new_home(rig, f"on-a-copy-{number}"), []
    copy, history, free = Copy(home, root, "run"), History(home, root), shutil.disk_usage(root).free
    before = seconds(lambda: (rules.append(freeze_rules(root)), history.git.create(root)))
    copying = seconds(lambda: copy.make(View(root), rules[0], sandbox_for(Settings(), home)))
    snapshot = seconds(lambda: Workspace(home, copy.folder, "run", rules[0], history).snapshot())
    assert list(copy.view.overlays) == ["build"], "overlays do not work here"
    return {
        "Making the copy, over a first snapshot in place": copying / in_place,
        "The copy and its first snapshot, over the same": (before + copying + snapshot) / in_place,
        "Disk space for both, MB": (free - shutil.disk_usage(root).free) / MEGABYTE,
    }


def main() -> None:
    with scratch_rig() as rig:
        lay_out(rig)
        rounds = [one_round(rig, number) for number in range(ROUNDS)]
    for name in rounds[0]:
        figures = sorted(found[name] for found in rounds)
        print(f"| {name} | {median(figures):.2f} | {figures[0]:.2f} to {figures[-1]:.2f} |")


if __name__ == "__main__":
    main()
