"""`signoff update`."""

import sys
from typing import Annotated

import typer

from signoff.core.text import harmless


def update(
    check: Annotated[bool, typer.Option("--check", help="Only say whether there is a newer release.")] = False,
) -> None:
    """Upgrade to the latest release of the source that Signoff was installed from."""
    from signoff.tools.update.installation import Installation
    from signoff.tools.update.sources import latest_offer, source_name
    from signoff.tools.update.upgrade import upgrade

    installation = Installation.find()
    installed = installation.version
    _progress(f"Signoff {installed} was installed from {source_name(installation)}.")
    offer = latest_offer(installation, _progress)
    if offer.version == installed:
        _result(f"Signoff {installed} is up to date.")
    elif offer.version < installed:
        _result(f"Signoff {installed} is newer than its source's {offer.version}, and stays as it is.")
    elif check:
        _result(f"Signoff {offer.version} is available. {offer.instead or 'Run `signoff update`.'}")
    else:
        _progress(f"Signoff {offer.version} is available.")
        _result(f"Updated Signoff from {installed} to {upgrade(installation, offer, _progress)}.")
        _progress("`signoff engines upgrade` brings the engines to the versions that it was tested with.")


# Neither uses rich, which imports late: by then the installer may have replaced it.
def _progress(line: str) -> None:
    print(harmless(line), file=sys.stderr, flush=True)


def _result(line: str) -> None:
    print(harmless(line), flush=True)
