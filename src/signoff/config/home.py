"""Signoff's own folders."""

import os
import platform
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from secrets import token_hex

from filelock import FileLock
from platformdirs import PlatformDirs


@dataclass(frozen=True)
class Home:
    config: Path
    data: Path
    state: Path
    database_url: str = field(default="", repr=False)
    """A team's Postgres, in place of the SQLite files."""

    @classmethod
    def find(cls) -> "Home":
        url = os.environ.get("SIGNOFF_DATABASE_URL", "").strip()
        if chosen := os.environ.get("SIGNOFF_HOME"):
            root = Path(chosen).expanduser().resolve()
            return cls(root, root, root / "state", url)
        folders = PlatformDirs("signoff", appauthor=False)
        paths = (folders.user_config_path, folders.user_data_path, folders.user_state_path)
        config, data, state = (path.resolve() for path in paths)
        return cls(config, data, state, url)

    def create(self) -> None:
        for folder in self.folders:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    @property
    def folders(self) -> tuple[Path, ...]:
        return (self.config, self.data, self.state)

    @cached_property
    def machine(self) -> str:
        """This home's name in a shared log. It is kept, since a host's name can change."""
        file = self.state / "machine"
        with FileLock(f"{file}.lock"):
            if not file.exists() or not file.stat().st_size:
                file.write_text(f"{platform.node()}-{token_hex(3)}", encoding="utf-8")
            return file.read_text(encoding="utf-8")

    @property
    def settings_file(self) -> Path:
        return self.config / "settings.toml"

    @property
    def keys_file(self) -> Path:
        return self.config / "keys.json"

    @property
    def legacy_settings_file(self) -> Path:
        return Path.home() / ".opencode_supervisor_settings.json"

    @property
    def prompts(self) -> Path:
        return self.config / "prompts"

    @property
    def engines(self) -> Path:
        return self.data / "engines"

    @property
    def database(self) -> Path:
        return self.state / "log.sqlite"

    @property
    def snapshots(self) -> Path:
        return self.state / "snapshots"

    @property
    def merges(self) -> Path:
        """The journals of changes that are being written to a user's folder."""
        return self.state / "merges"

    def compactions(self, run: str | None) -> Path:
        """What a provider has made of long histories: a run's, or else those of `signoff gateway`."""
        return (self.run_folder(run) if run else self.state) / "compactions"

    def run_folder(self, run: str) -> Path:
        return self.state / "runs" / run

    def fork(self, run: str) -> Path:
        """A run's copy of the project. It stays until the run is done, or pruned."""
        return self.state / "forks" / run

    def clone(self, run: str) -> Path:
        """The clone of a run on a git URL. It stays as long as a copy does."""
        return self.fork(run) / "clone"

    def scratch(self, run: str) -> Path:
        """Temporary files of a run's process. After a crash, `resume` or `prune` clears them."""
        return self.state / "scratch" / run
