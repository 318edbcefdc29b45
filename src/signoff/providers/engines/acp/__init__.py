"""Any agent that speaks the Agent Client Protocol, named by `--acp-command`."""

from dataclasses import dataclass
from pathlib import Path

from signoff.config.engine_names import OWN_COMMAND
from signoff.config.settings.agent import AgentSettings
from signoff.providers.engines import EngineSpec
from signoff.providers.engines.acp.agent import AcpAgent, acp_spec
from signoff.providers.engines.base import EngineError


@dataclass(frozen=True)
class _NoInstaller:
    tool = "its own installer"

    def programs_in(self, folder: Path) -> Path:
        return folder

    def install(self, spec: EngineSpec, folder: Path, settings: AgentSettings) -> list[str]:
        raise EngineError("Signoff cannot install that. Install your agent, and name its command with --acp-command.")


SPEC = acp_spec(
    AcpAgent(), name=OWN_COMMAND, title="Your ACP agent", program="", tested_version="", installer=_NoInstaller()
)
