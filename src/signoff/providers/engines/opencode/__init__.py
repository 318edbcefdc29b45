"""opencode. Versions 1 and 2 share a command and their settings files, and each has its own API."""

from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import Engine, Setup
from signoff.providers.engines.installers import NpmPackage
from signoff.providers.engines.opencode.config import own_files
from signoff.providers.engines.opencode.databases import login_variables
from signoff.providers.engines.versions import major, version_of


def _for_its_version(spec: EngineSpec, setup: Setup) -> Engine:
    # These load an HTTP client.
    from signoff.providers.engines.opencode.engine_v1 import OpencodeV1
    from signoff.providers.engines.opencode.engine_v2 import OpencodeV2

    if major(version_of(setup.executable)) == "2":
        return OpencodeV2(spec, setup)
    return OpencodeV1(spec, setup)


SPEC = EngineSpec(
    name="opencode",
    title="opencode",
    program="opencode",
    tested_version="1.19.5",
    other_tested_versions=("2.2.5",),
    installer=NpmPackage("opencode-ai"),
    load_class=lambda: _for_its_version,
    takes_a_provider=True,
    own_files=own_files,
    login_arguments=("auth", "login"),
    login_variables=login_variables,
    borrows_prompts=True,
)
