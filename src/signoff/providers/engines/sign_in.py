"""What an engine needs, of all that is withheld, to reach its model."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from signoff.config.environment import Environment
from signoff.providers.engines import EngineSpec
from signoff.workspace.sandbox.credentials import store_paths


@dataclass(frozen=True)
class SignIn:
    variables: frozenset[str] = frozenset()
    files: frozenset[Path] = frozenset()

    def __or__(self, other: "SignIn") -> "SignIn":
        return SignIn(self.variables | other.variables, self.files | other.files)


@dataclass(frozen=True)
class _Cloud:
    keys: tuple[str, ...]
    """With one of these, nothing else is needed."""
    identity: tuple[str, ...]
    """The first of these is the secret that does the job of the store."""
    store: str


_AWS = _Cloud(
    ("AWS_BEARER_TOKEN_BEDROCK",),
    ("AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN"),
    "aws",
)
_GOOGLE = _Cloud(("GOOGLE_VERTEX_API_KEY",), ("GOOGLE_APPLICATION_CREDENTIALS",), "google")
_AZURE = _Cloud(
    ("AZURE_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_COGNITIVE_SERVICES_API_KEY"),
    ("AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PASSWORD"),
    "azure",
)
_CLOUDS = {"amazon-bedrock": _AWS, "google-vertex": _GOOGLE, "azure": _AZURE}


def login_command(spec: EngineSpec, program: str) -> str:
    """The command that signs the user in. It names the program in full, since that may not be on PATH."""
    variables = spec.login_variables(program, os.environ) if spec.login_variables else {}
    if os.name == "nt":  # for PowerShell
        settings = "".join(f"$env:{name}={_for_powershell(value)}; " for name, value in variables.items())
        return " ".join([f"{settings}&", _for_powershell(program), *spec.login_arguments])
    settings = "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items())
    return settings + shlex.join([program, *spec.login_arguments])


def _for_powershell(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def by_variables(names: Iterable[str], environment: Environment) -> SignIn:
    return SignIn(frozenset(environment.secrets.keys() & set(names)))


def by_cloud(provider: str, environment: Environment) -> SignIn | None:
    """For a provider that takes its cloud's own credentials. A key is preferred, since it opens the least."""
    cloud = next((cloud for name, cloud in _CLOUDS.items() if provider.startswith(name)), None)
    if not cloud:
        return None
    present = environment.variables.keys() | environment.secrets.keys()
    if present & set(cloud.keys):
        return by_variables(cloud.keys, environment)
    identity = by_variables(cloud.identity, environment)
    has_profile = cloud is _AWS and "AWS_PROFILE" in present
    if cloud.identity[0] in environment.secrets and not has_profile:
        return identity
    return identity | SignIn(files=frozenset(store_paths(environment.variables, cloud.store)))
