"""Sorts the user's variables into those that engines and checks get, and those that are withheld."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from signoff.config.classifier import is_distinctive, is_path, secrets_in
from signoff.core.errors import InputError

# Nothing can be installed without these, so they pass even with a password in them.
_FOR_INSTALLS = re.compile(
    r"\w*_PROXY|GOPROXY|GOSUMDB|PIP_(?:(?:EXTRA_)?INDEX_URL|FIND_LINKS)|PIPENV_PYPI_MIRROR|PDM_PYPI_URL"
    r"|UV_(?:(?:DEFAULT_|EXTRA_)?INDEX\w*|FIND_LINKS)|(?:NPM|PNPM|BUN)_CONFIG_\S*REGISTRY|COREPACK_NPM_REGISTRY"
    r"|YARN_(?:REGISTRY|NPM_REGISTRY_SERVER)|CARGO_REGISTRIES_\w+_INDEX|CONDA_(?:CHANNELS|CHANNEL_ALIAS)",
    re.IGNORECASE,
)
_GIT_SETTING = re.compile(r"GIT_CONFIG_(?:KEY|VALUE)_\d+")


@dataclass(frozen=True)
class Environment:
    variables: dict[str, str] = field(repr=False)
    """What engines and checks get."""
    secrets: dict[str, str] = field(repr=False, default_factory=dict)
    """What is withheld. An engine gets those of them that it signs in with."""
    ours: frozenset[str] = frozenset()
    """The names of the secrets that hold a key of Signoff's own, which `pass_env` cannot open."""

    @property
    def withheld(self) -> list[str]:
        """The names that `pass_env` could open."""
        return sorted(self.secrets.keys() - self.ours)

    @classmethod
    def without_secrets(
        cls, shell: Mapping[str, str], key: str | None, pass_env: Collection[str] = (), addresses: Collection[str] = ()
    ) -> "Environment":
        """`key` is the judge's, and `addresses` are notified. Raises InputError if `pass_env` names one of ours."""
        found = {name: secrets_in(name, value) for name, value in shell.items()}
        theirs = {name: value for name, value in shell.items() if not name.startswith("SIGNOFF_")}
        our_keys = [key or "", *addresses, *(part for name in shell.keys() - theirs.keys() for part in found[name])]
        ours = _holding(our_keys, theirs)
        _check_pass_env(pass_env, ours)
        opened = {*pass_env, *filter(_FOR_INSTALLS.fullmatch, theirs)}
        secret = {name for name in theirs if found[name]} - opened
        copies = _holding([part for name in secret for part in found[name]], theirs) - opened
        withheld = ours | secret | copies
        if any(map(_GIT_SETTING.fullmatch, withheld)):
            withheld.add("GIT_CONFIG_COUNT")  # git refuses to run if one that it counts is missing
        return cls(
            {name: value for name, value in theirs.items() if name not in withheld},
            {name: value for name, value in theirs.items() if name in withheld},
            frozenset(ours),
        )


def _holding(secrets: list[str], variables: Mapping[str, str]) -> set[str]:
    """The variables that hold one of the secrets. A folder's name can be a password too, so paths are left alone."""
    secrets = list(filter(is_distinctive, secrets))
    return {name for name, value in variables.items() if any(part in value for part in secrets) and not is_path(value)}


def _check_pass_env(names: Collection[str], ours: set[str]) -> None:
    for name in names:
        if "=" in name:
            raise InputError(f"--pass-env takes a name alone. Export {name.partition('=')[0]} in your shell first.")
        if name.startswith("SIGNOFF_"):
            raise InputError(f"--pass-env {name}: Signoff's own variables are never passed on.")
        if name in ours:
            raise InputError(
                f"--pass-env {name}: it holds a key that Signoff itself uses, such as the judge's. "
                "Give Signoff another key, as in SIGNOFF_JUDGE_API_KEY."
            )
