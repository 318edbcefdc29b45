"""`signoff login` and `signoff logout`: Sign in with ChatGPT."""

from contextlib import suppress
from threading import Thread
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.config.home import Home
from signoff.core.errors import InputError, SignoffError
from signoff.ui.cli.console import console, styled

if TYPE_CHECKING:
    from signoff.providers.chatgpt.callback import Callback
    from signoff.providers.chatgpt.credentials import SavedLogin


def login(
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address, to open on any machine.")
    ] = False,
    switch: Annotated[bool, typer.Option("--switch", help="Use another account or workspace than before.")] = False,
    status: Annotated[bool, typer.Option("--status", help="Say who is signed in. Exits 1 if nobody is.")] = False,
) -> None:
    """Sign in with ChatGPT, so that Signoff can use your plan in place of an API key."""
    from signoff.providers.chatgpt.credentials import load

    if status:
        if no_browser or switch:
            raise InputError("--status signs nobody in, so it takes no other flag.")
        _report(load(Home.find()))
        return
    from signoff.providers.chatgpt.signin import chosen_addresses, sign_in

    issuer, resource = chosen_addresses()
    _report(sign_in(Home.find(), issuer, resource, _ask_to_paste if no_browser else _open_browser, switch=switch))


def logout() -> None:
    """Revoke Signoff's ChatGPT tokens, and delete them."""
    from signoff.providers.chatgpt.signin import sign_out

    console().print("Signed out of ChatGPT." if sign_out(Home.find()) else "Signoff was not signed in to ChatGPT.")


def _report(credentials: "SavedLogin | None") -> None:
    from signoff.providers.chatgpt.credentials import NO_PLAN, NOT_SIGNED_IN

    if not (credentials and credentials.tokens):
        raise SignoffError(NOT_SIGNED_IN)
    out = console()
    out.print(styled(f"Signed in as {credentials.email or credentials.subject}, at {credentials.issuer}"))
    if not credentials.may_use_plan:
        raise SignoffError(NO_PLAN)
    out.print("Signoff may use your ChatGPT plan. See and limit its share at https://chatgpt.com/settings/usage")


def _open_browser(url: str, _: "Callback") -> None:
    import webbrowser

    _show(url, "If no browser opens on this machine, press Ctrl-C and run `signoff login --no-browser`.")
    Thread(target=webbrowser.open, args=(url,), daemon=True).start()  # with some, it returns only when they close


def _ask_to_paste(url: str, callback: "Callback") -> None:
    _show(url, "A browser on another machine ends at a page that does not load. Paste that page's address here.")
    Thread(target=_read_pasted, args=(callback,), daemon=True).start()


def _show(url: str, advice: str) -> None:
    console(stderr=True).print(styled(f"Continue with ChatGPT:\n\n{url}\n\n{advice}"), soft_wrap=True)


def _read_pasted(callback: "Callback") -> None:
    # Unbuffered, since Python aborts at exit while a thread waits in `sys.stdin`.
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as typed:
        for line in filter(bytes.strip, typed):
            if callback.offer(line.decode(errors="replace")):
                return
            console(stderr=True).print(f"That is not it. Paste the whole address, which starts with {callback.url}?")
