"""Anthropic's Claude Code."""

from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import Engine
from signoff.providers.engines.claude.files import own_files
from signoff.providers.engines.installers import NpmPackage


def _load_class() -> type[Engine]:
    from signoff.providers.engines.claude.engine import Claude

    return Claude


SPEC = EngineSpec(
    name="claude",
    title="Claude Code",
    program="claude",
    tested_version="2.1.358",
    installer=NpmPackage("@anthropic-ai/claude-code"),
    load_class=_load_class,
    own_files=own_files,
    login_arguments=("auth", "login"),
)
