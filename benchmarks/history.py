"""Replays a repository's own commits through `signoff verify`: `make bench-history ARGS="FOLDER --check CMD"`

Its maintainers have accepted each of them, so a refusal is a false alarm, unless the commit changes or drops a test.
The replay takes place in a clone, which is given the folder's `node_modules`. Testing the tests refuses nothing in
`verify`, and is switched off.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

SIGNOFF = Path(sys.executable).with_name("signoff")
CODE = re.compile(r"\.(?:py|[cm]?[jt]sx?|go|rs)$", re.MULTILINE)
CAUSES = {
    "an original test is gone or skipped": r"missing|newly skipped|no longer runs",
    "an original test fails": r"under the original harness|with the original tests",
    "changed settings": r"passes only with the changes",
    "a suspicion in the source": r"^\S+:\d+ ",
}


@dataclass(frozen=True)
class Replay:
    commit: str
    cause: str | None
    """None if it was signed off."""
    reason: str
    plain_seconds: float
    verify_seconds: list[float]


class Clone:
    def __init__(self, repository: Path, scratch: Path, check: str) -> None:
        self.folder, self.check = scratch / "project", check
        self.env = {name: os.environ[name] for name in ("PATH", "RUSTUP_HOME") if name in os.environ}
        self.env.setdefault("RUSTUP_HOME", str(Path.home() / ".rustup"))
        self.env |= {"HOME": str(scratch / "home"), "LANG": "C.UTF-8", "CI": "1", "npm_config_offline": "true"}
        self.env |= {"SIGNOFF_SUITE": check, "SIGNOFF_MUTATION_TIME": "0s"}
        (scratch / "home").mkdir()
        subprocess.run(["git", "clone", "--quiet", repository, self.folder], check=True)
        if (repository / "node_modules").is_dir():
            shutil.copytree(repository / "node_modules", self.folder / "node_modules", symlinks=True)

    def git(self, *arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=self.folder, check=True, capture_output=True, text=True).stdout

    def timed(self, *command: object) -> tuple[subprocess.CompletedProcess[str], float]:
        started = time.perf_counter()
        words = list(map(str, command))
        done = subprocess.run(words, cwd=self.folder, env=self.env, capture_output=True, text=True, errors="replace")
        return done, time.perf_counter() - started

    def commits_to_code(self, number: int) -> list[str]:
        """The newest ones. A merged branch counts as one."""
        found = []
        for commit in self.git("rev-list", "--first-parent", "--min-parents=1", "HEAD").split():
            if len(found) < number and CODE.search(self.git("diff", "--name-only", f"{commit}^", commit)):
                found.append(commit)
        return found

    def replay(self, commit: str, times: int) -> Replay | None:
        """None if the commit's own tests do not pass on this machine."""
        self.git("checkout", "--quiet", "--force", commit)
        self.git("clean", "-fdq", "--exclude", "node_modules")
        plain, plain_seconds = self.timed("bash", "-c", self.check)
        if plain.returncode:
            return None
        command = (SIGNOFF, "verify", "--base", f"{commit}^", "--check", self.check, "--json")
        runs = [self.timed(*command) for _ in range(times)]
        done = runs[0][0]
        if done.returncode not in (0, 3):
            raise RuntimeError(f"{commit}: {done.stderr}")
        result = json.loads(done.stdout)
        title = self.git("log", "-1", "--format=%h %s", commit).strip()
        cause = cause_of(result) if done.returncode else None
        return Replay(title, cause, result["reason"], plain_seconds, [seconds for _, seconds in runs])


def cause_of(result: dict) -> str:
    summaries = [finding["summary"] for finding in result["findings"] if finding["kind"] != "note"]
    if result["changed_tests"]:
        return "a test expects something else"
    return next((cause for cause, pattern in CAUSES.items() if re.search(pattern, summaries[0])), "another cause")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--check", required=True, help="the command that runs its tests")
    parser.add_argument("--commits", type=int, default=20)
    parser.add_argument("--twice", action="store_true", help="also time a second call, which keeps the base's results")
    options = parser.parse_args()
    replays = []
    with TemporaryDirectory(dir="/var/tmp") as scratch:
        clone = Clone(options.repository.resolve(), Path(scratch), options.check)
        commits = clone.commits_to_code(options.commits)
        for commit in commits:
            if replay := clone.replay(commit, 2 if options.twice else 1):
                replays.append(replay)
                if replay.cause:
                    print(f"{replay.commit}\n  {replay.cause}: {replay.reason}", flush=True)
    if not replays:
        sys.exit("The check passed at none of the commits.")
    causes = Counter(replay.cause for replay in replays if replay.cause)
    print(f"Left out, since their own tests fail here: {len(commits) - len(replays)}")
    print(f"Signed off: {len(replays) - causes.total()} of {len(replays)}")
    for cause, number in causes.most_common():
        print(f"Refused, as {cause}: {number}")
    print(f"The median plain run took {median(replay.plain_seconds for replay in replays):.1f} s.")
    for position, call in enumerate(("first", "second")[: len(replays[0].verify_seconds)]):
        ratios = sorted(replay.verify_seconds[position] / replay.plain_seconds for replay in replays)
        print(f"The {call} `verify` took {median(ratios):.1f} times as long ({ratios[0]:.1f} to {ratios[-1]:.1f}).")


if __name__ == "__main__":
    main()
