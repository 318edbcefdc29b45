"""The dialogs that take a result further: a follow-up, a commit and a pull request."""

import asyncio
from functools import partial

from nicegui import ui

from signoff.core.redact import Redactor
from signoff.core.text import some
from signoff.supervisor.actions.commit import commit
from signoff.supervisor.actions.submit import submit
from signoff.supervisor.followup import prepare_followup
from signoff.supervisor.landing import UncommittedWork, uncommitted_work
from signoff.ui.web import widgets
from signoff.ui.web.advice import for_this_page
from signoff.ui.web.run.watch import Watch
from signoff.workflows.pull_request import Proposal, UnpushedCommitsError, propose
from signoff.workspace.repository import Repository

_OUTCOMES = {"opened": "The pull request is open", "updated": "The pull request has the new work"}


def follow_up(watch: Watch) -> None:
    def queue(text: str, command: str) -> str:
        job = prepare_followup(watch.store, watch.store.find(watch.run), text, [command] if command else [], {})
        return submit(job, keep_environment=True).run

    async def start() -> None:
        run = await asyncio.to_thread(queue, request.value or "", (check.value or "").strip())
        starter.disable()  # or the second click of a double click would start another
        ui.navigate.to(f"/run/{run}")

    with widgets.dialog("Ask for one more thing") as sheet:
        widgets.text("A new run starts from this work, with the same settings. Its targets stay in force.", "hint")
        request = widgets.area("What else should be true").props("autofocus")
        check = widgets.field("Check", hint="A command that passes once it is true. Without one, the judge decides.")
        with widgets.box("actions end"):
            widgets.button("Cancel", sheet.close)
            starter = widgets.button("Start the follow-up", start, "primary")


async def commit_the_work(watch: Watch) -> None:
    def look() -> UncommittedWork:
        return uncommitted_work(watch.store.open(watch.run, Redactor()), Repository(watch.store.own_folder(watch.row)))

    async def make() -> None:
        made = await asyncio.to_thread(commit, watch.store, watch.row, (message.value or "").strip() or None)
        sheet.close()
        widgets.notify(f"Committed as {made.id[:10]}: {some(made.paths)}. {made.caveat}".strip())

    work = await asyncio.to_thread(look)
    with widgets.dialog("Commit the run's files") as sheet:
        _warn(watch)
        if work.with_users_edits:
            widgets.text(f"These also hold your own earlier edits: {some(work.with_users_edits, 20)}.", "banner")
        widgets.text(f"These are committed as your folder has them: {some(work.paths, 20)}.")
        widgets.text("It is an ordinary commit, with your identity, your hooks and your signing.", "hint")
        message = widgets.area("Commit message", placeholder="Leave it empty for the targets and their evidence.")
        widgets.choices(sheet, "Commit", make)


def open_a_pull_request(watch: Watch) -> None:
    async def send() -> None:
        attempt = partial(propose, watch.store, watch.row, base=(base.value or "").strip() or None)
        try:
            proposal = await asyncio.to_thread(attempt)
        except UnpushedCommitsError as error:
            words = for_this_page(str(error))
            if not await widgets.confirm("Push your own commits too?", words, "Push them too"):
                return
            proposal = await asyncio.to_thread(attempt, with_unpushed=True)
        sheet.close()
        _show(proposal)

    with widgets.dialog("Open a pull request") as sheet:
        _warn(watch)
        widgets.prose(
            "The work is pushed to a branch, and proposed with its evidence. If the dashboard was started without "
            "`GH_TOKEN`, nothing is pushed, and you get the text."
        )
        base = widgets.field("Base branch", hint="If it is empty, your present branch, or else the server's default.")
        widgets.choices(sheet, "Open it", send)


def _warn(watch: Watch) -> None:
    if watch.status != "done":
        widgets.text("This work was not signed off.", "banner")
    elif watch.where and watch.where.place in ("part", "another version", "edited"):
        widgets.text("Your folder does not have exactly what was signed off.", "banner")


def _show(proposal: Proposal) -> None:
    title = _OUTCOMES.get(proposal.outcome, "Nothing was pushed")
    with widgets.dialog(title, "" if proposal.url else "wide") as sheet:
        if proposal.caveat:
            widgets.text(proposal.caveat, "banner")
        if proposal.url:
            draw_address(proposal.url)
        else:
            widgets.advice(proposal.why_not_sent)
            if proposal.push_command:
                widgets.text("To push it yourself", tag="h3")
                widgets.code(proposal.push_command)
            widgets.text("The text for the pull request", tag="h3")
            widgets.code(f"{proposal.title}\n\n{proposal.body}")
        with widgets.box("actions end"):
            widgets.button("Close", sheet.close)


def draw_address(url: str) -> None:
    """It comes from a tracker, so only a web address becomes a link."""
    if url.startswith(("https://", "http://")):
        widgets.link(url, url, "prose").props("target=_blank rel=noreferrer")
    else:
        widgets.text(url, "prose")
