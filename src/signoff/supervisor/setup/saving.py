"""Refuses settings that would be saved only to stop every run."""

from signoff.config.engine_names import OWN_COMMAND
from signoff.config.home import Home
from signoff.config.settings import Settings
from signoff.core.errors import InputError
from signoff.providers.engines.locate import preferred
from signoff.providers.launcher import NEEDS_A_MODEL, refuse_unusable_provider, uses_the_gateway
from signoff.supervisor.prepare import check_endpoints


def refuse_unusable_settings(home: Home, settings: Settings) -> None:
    """An engine that is not installed passes, since it can be installed later."""
    check_endpoints(settings)
    if OWN_COMMAND in (settings.engine, settings.judge_engine) and not settings.acp_command:
        raise InputError("Your ACP agent needs the command that starts it. Name that with --acp-command.")
    if settings.engine or settings.acp_command:
        refuse_unusable_provider(settings, preferred(settings, home))
    if uses_the_gateway(settings, home) and not (settings.model or settings.entrants):
        raise InputError(NEEDS_A_MODEL)
