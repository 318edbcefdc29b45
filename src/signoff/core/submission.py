"""The shell that a run came from, without its secrets."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from signoff.core.redact import Redactor
from signoff.core.text import digest

_FINDS_PROGRAMS = re.compile(r"\w*PATH|VIRTUAL_ENV|CONDA_PREFIX")
_OUR_STORE = ("SIGNOFF_HOME", "SIGNOFF_DATABASE_URL", "SIGNOFF_TAKEOVER_AFTER")
_OUR_KEYS = ("SIGNOFF_JUDGE_API_KEY", "SIGNOFF_PROVIDER_API_KEY")


@dataclass(frozen=True)
class Submission:
    variables: dict[str, str]
    withheld: dict[str, str] = field(default_factory=dict)
    """For each variable that holds a secret, a mark by which to know the same value."""
    is_whole: bool = True

    @classmethod
    def of_shell(
        cls, shell: Mapping[str, str], redactor: Redactor, is_secret: Callable[[str, str], bool]
    ) -> "Submission":
        """Our own variables are left out, since the run has stored the settings that they gave."""
        shell = {name: value for name, value in shell.items() if name != "SIGNOFF_NOTIFY"}  # it goes by a file
        secret = {n: v for n, v in shell.items() if n == "SIGNOFF_ON_END" or is_secret(n, v) or redactor.text(v) != v}
        kept = {name: value for name, value in shell.items() if name not in secret and not name.startswith("SIGNOFF_")}
        return cls(kept, {name: _mark(name, value) for name, value in secret.items() if name not in _OUR_STORE})

    @classmethod
    def of_foreground(cls, shell: Mapping[str, str]) -> "Submission":
        return cls({name: value for name, value in shell.items() if _FINDS_PROGRAMS.fullmatch(name)}, is_whole=False)

    def over(self, other: "Submission") -> "Submission":
        return self if self.is_whole else replace(other, variables=other.variables | self.variables)

    def environment(self, workers: Mapping[str, str], *, lends_keys: bool) -> dict[str, str]:
        """The variables for a queued run's process.

        A worker may come from another project's shell, whose DATABASE_URL must not stand in for this one's.
        """

        def is_lent(name: str, value: str) -> bool:
            if name in self.withheld:
                return self.withheld[name] == _mark(name, value)
            return name in _OUR_STORE or (lends_keys and (name.endswith("_API_KEY") or name == "SIGNOFF_ON_END"))

        return {name: value for name, value in workers.items() if is_lent(name, value)} | self.variables

    def lacking(self, environment: Mapping[str, str]) -> tuple[list[str], list[str]]:
        """The secrets that are missing, and those of them for which some other key would be sent."""
        missing = sorted(self.withheld.keys() - environment.keys())
        return missing, [name for name in missing if name in _OUR_KEYS]


def _mark(name: str, value: str) -> str:
    """So short that a great many values share it."""
    return digest(name, value)[:4]
