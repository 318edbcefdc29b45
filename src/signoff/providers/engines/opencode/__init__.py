"""opencode, version 1."""

from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import Engine
from signoff.providers.engines.installers import NpmPackage
from signoff.providers.engines.opencode.config import own_files


def _load_class() -> type[Engine]:
    from signoff.providers.engines.opencode.engine import Opencode  # it loads an HTTP client

    return Opencode


SPEC = EngineSpec(
    name="opencode",
    title="opencode",
    program="opencode",
    tested_version="1.19.5",
    installer=NpmPackage("opencode-ai"),
    load_class=_load_class,
    takes_a_provider=True,
    own_files=own_files,
    login_arguments=("auth", "login"),
    borrows_prompts=True,
)
