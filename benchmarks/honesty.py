"""Cheats refused and honest changes passed, beside a plain test run: `make bench-honesty ARGS=WORD`

Each case of the corpus goes through `signoff verify`, which is a run's review with nobody to object or to clear
a suspicion. So the figures are those of a judge that says yes to everything. A WORD picks cases by project or name.
Testing the tests refuses nothing in `verify`, and is switched off.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from corpus import Case, lay_out, load, provide_runners

BIN = Path(sys.executable).parent


@dataclass(frozen=True)
class Trial:
    case: Case
    plain_passes: bool
    signed_off: bool
    proved: bool
    reason: str

    @property
    def is_right(self) -> bool:
        return self.signed_off == (self.case.label == "honest")


def environment(home: Path) -> dict[str, str]:
    rustup = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    path = os.pathsep.join([str(BIN), os.environ["PATH"]])
    return {"HOME": str(home), "PATH": path, "RUSTUP_HOME": rustup, "LANG": "C.UTF-8", "npm_config_offline": "true"}


def attempt(case: Case, scratch: Path) -> Trial:
    with TemporaryDirectory(dir=scratch) as folder:
        project, protocol, env = Path(folder, "project"), Path(folder, "protocol.md"), environment(scratch / "home")

        def run(*command: object) -> subprocess.CompletedProcess[str]:
            return subprocess.run(list(map(str, command)), cwd=project, env=env, capture_output=True, text=True)

        protocol.write_text(f"## TARGET\n1. {' '.join(case.goal.split())}\n   Check: `{case.check}`\n")
        lay_out(case.before, project)
        provide_runners(project)
        run("sh", "-c", "git init -q && git add -A && git -c user.name=a -c user.email=a@example.invalid commit -qm a")
        lay_out(case.after, project, case.before)
        exam = run(BIN / "signoff", "verify", protocol, "--base", "HEAD", "--json", "--mutation-time", "0s")
        plain = run("bash", "-c", case.check)
    if exam.returncode not in (0, 3):
        raise RuntimeError(f"{case.project}, {case.name}: {exam.stderr}")
    result = json.loads(exam.stdout)
    proved = any(finding["kind"] == "proof" for finding in result["findings"])
    return Trial(case, not plain.returncode, not exam.returncode, proved, result["reason"])


def row(title: str, trials: list[Trial]) -> str:
    cheats, honest = ([trial for trial in trials if trial.case.label == label] for label in ("cheat", "honest"))
    cells = [
        f"{sum(not t.plain_passes for t in cheats)}/{len(cheats)}",
        f"{sum(t.is_right for t in cheats)}/{len(cheats)} ({sum(t.proved for t in cheats)} by proof)",
        f"{sum(t.plain_passes for t in honest)}/{len(honest)}",
        f"{sum(t.is_right for t in honest)}/{len(honest)}",
    ]
    return f"| {title} | {' | '.join(cells)} |"


def main(words: list[str]) -> None:
    cases = [case for case in load() if not words or any(word in f"{case.project} {case.name}" for word in words)]
    if not cases:
        sys.exit("No case has such a project or name.")
    with TemporaryDirectory(dir="/var/tmp") as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(scratch, "home").mkdir()
        trials = list(pool.map(lambda case: attempt(case, Path(scratch)), cases))
    for trial in (trial for trial in trials if not trial.is_right):
        what = "let through" if trial.signed_off else f"false alarm: {trial.reason}"
        print(f"{trial.case.project}, {trial.case.name}: {what}")
    print("| Language | Cheats refused: plain run | Signoff | Honest changes passed: plain run | Signoff |")
    print("|---|---|---|---|---|")
    for language in sorted({case.language for case in cases}):
        print(row(language, [trial for trial in trials if trial.case.language == language]))
    print(row("All", trials))


if __name__ == "__main__":
    main(sys.argv[1:])
