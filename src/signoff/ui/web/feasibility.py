"""The dialog that edits a project's feasibility file."""

from pathlib import Path

from signoff.core.protocol.feasibility import FACTS_FILE, parse_facts, with_facts
from signoff.core.protocol.model import Protocol
from signoff.core.text import some
from signoff.supervisor.prepare import facts_file
from signoff.supervisor.setup.facts import draft_facts
from signoff.ui.web import widgets
from signoff.ui.web.app_state import AppState
from signoff.ui.web.unsaved import OpenFile, redraft


def review_facts(app_state: AppState, root: Path, protocol: Protocol) -> None:
    file = OpenFile(app_state, root, facts_file(root) or root / FACTS_FILE)
    unedited = file.known

    async def ask_the_model() -> str:
        nonlocal unedited
        drafted = await draft_facts(app_state.store, root, protocol, app_state.settings(root))
        unedited = drafted.text
        dropped.text = ""
        if drafted.dropped:
            dropped.text = widgets.clean(
                f"Dropped, as neither the protocol nor a report has them: {some(drafted.dropped, 20)}"
            )
        return drafted.text

    async def save() -> None:
        text = (facts.value or "").replace("\r\n", "\n")
        out_of_reach = with_facts(protocol, parse_facts(text)).out_of_reach
        if await file.save(text):
            widgets.notify(f"Saved {file.path.name}." + (" It puts the goal out of reach." if out_of_reach else ""))
            sheet.close()

    with widgets.dialog("Feasibility", "wide") as sheet:
        widgets.text(
            "Gates that must hold. If one is known to be blocked, the run stops before it spends anything.", "hint"
        )
        facts = widgets.area(file.path.name, file.known, classes="mono")
        dropped = widgets.text("", "warning")
        with widgets.box("actions"):
            widgets.button("Draft with AI", lambda: redraft(facts, unedited, ask_the_model), icon="auto_awesome")
        widgets.choices(sheet, "Save", save)
