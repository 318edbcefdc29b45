"""A repository as GitHub holds it, and the checkouts and events that a job gets from it."""

import json
import os
import subprocess
from itertools import count

from signoff.providers.scripted.scratch_home import write_files


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(["git", *identity, *arguments], cwd=folder, env=env, check=True, capture_output=True)
    return done.stdout.decode().strip()


class HostedRepository:
    def __init__(self, place, files):
        self.origin = place / "origin"
        self._place = place
        self._numbers = count(1)
        self.origin.mkdir()
        git(self.origin, "init", "-qb", "main")
        git(self.origin, "config", "uploadpack.allowAnySHA1InWant", "true")
        self._commit(files)

    def id(self, ref):
        return git(self.origin, "rev-parse", ref)

    def commit(self, branch, files):
        """A new branch starts from main."""
        create = [] if git(self.origin, "branch", "--list", branch) else ["-c"]
        git(self.origin, "switch", "-q", *create, branch)
        self._commit(files)
        git(self.origin, "switch", "-q", "main")

    def _commit(self, files):
        write_files(self.origin, files)
        git(self.origin, "add", "-A")
        git(self.origin, "commit", "-qm", "A commit")

    def pull_request(self, branch):
        """Makes the trial merge refs/pull/1/merge, and returns the event."""
        git(self.origin, "switch", "-q", "--detach")
        git(self.origin, "merge", "-q", "--no-ff", "-m", "A trial merge", branch)
        git(self.origin, "update-ref", "refs/pull/1/merge", "HEAD")
        git(self.origin, "switch", "-q", "main")
        return {"pull_request": {"base": {"sha": self.id("main")}, "head": {"sha": self.id(branch)}}}

    def check_out(self, ref, *, whole=False):
        """As actions/checkout does it: one commit, or all branches with `fetch-depth: 0`."""
        folder = self._place / f"checkout {next(self._numbers)}"
        folder.mkdir()
        git(folder, "init", "-q")
        git(folder, "remote", "add", "origin", self.origin.as_uri())
        git(folder, "fetch", "-q", *([] if whole else ["--depth=1"]), "origin", ref)
        git(folder, "checkout", "-q", "FETCH_HEAD")
        if whole:
            git(folder, "fetch", "-q", "origin")
        return folder

    def job_variables(self, ref, event):
        file = self._place / "event.json"
        file.write_text(json.dumps({"repository": {"default_branch": "main"}, **event}))
        return {"GITHUB_ACTIONS": "true", "GITHUB_EVENT_PATH": str(file), "GITHUB_REF": ref}
