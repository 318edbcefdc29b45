"""Engines and models for a question outside any run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

from signoff.config.environment import Environment
from signoff.config.files import remove_folder
from signoff.config.home import Home
from signoff.config.secrets import judge_key, secrets_of
from signoff.config.settings import Settings
from signoff.providers.judges import judge_with_retries
from signoff.providers.launcher import Launcher
from signoff.providers.models.base import Message
from signoff.supervisor.prepare import check_endpoints
from signoff.workspace.sandbox.credentials import checked_readable


@contextmanager
def one_off_launcher(home: Home, root: Path, settings: Settings, *, all_keys: bool = False) -> Iterator[Launcher]:
    """A launcher for work outside any run.

    With `all_keys` nothing is withheld, so that an engine that is asked no question can list every provider.
    """
    environment = Environment.without_secrets(
        os.environ, judge_key(settings), settings.pass_env, settings.addresses_to_notify
    )
    if all_keys:
        environment = Environment(environment.variables | environment.secrets)
    settings = settings.model_copy(update={"readable": checked_readable(settings.readable, home)})
    home.create()
    scratch = home.scratch(f"one-off-{token_hex(4)}")
    try:
        yield Launcher(home, settings, environment, root, scratch)
    finally:
        remove_folder(scratch)


async def ask_judge(home: Home, root: Path, settings: Settings, question: str) -> str:
    check_endpoints(settings)
    key = judge_key(settings)
    with one_off_launcher(home, root, settings) as launcher:
        model = judge_with_retries(settings, key, launcher, settings.model, forget)
        try:
            return await model.reply([Message("user", secrets_of(root, key).text(question))])
        finally:
            await model.close()


def forget(_: object) -> None:
    """Drop an event, since outside a run there is no log."""
