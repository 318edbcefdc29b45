"""OpenAI's Codex."""

from signoff.providers.engines import BundledPrompts, EngineSpec
from signoff.providers.engines.base import Engine
from signoff.providers.engines.codex.catalogue import bundled_models, bundled_prompts
from signoff.providers.engines.codex.config import own_files
from signoff.providers.engines.installers import NpmPackage


def _load_class() -> type[Engine]:
    from signoff.providers.engines.codex.engine import Codex

    return Codex


SPEC = EngineSpec(
    name="codex",
    title="Codex",
    program="codex",
    tested_version="0.177.3",
    installer=NpmPackage("@openai/codex"),
    load_class=_load_class,
    takes_a_provider=True,
    own_files=own_files,
    login_arguments=("login",),
    bundled_prompts=BundledPrompts(bundled_prompts, model_version=r"gpt-\d[\d.]*"),
    keeps_first_system=True,
    offers_sandbox=True,
    speaks_stateful_wire=True,
    bundled_models=bundled_models,
)
