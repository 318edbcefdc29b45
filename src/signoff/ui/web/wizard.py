"""The page on which a protocol is written."""

from pathlib import Path

from nicegui import ui

from signoff.checks.runners.suite import bind_suite, detect_suites
from signoff.config.files import SIZE_LIMIT
from signoff.core.errors import InputError
from signoff.core.findings import CommandResult
from signoff.core.protocol.lint import Audit, audit, refuse_open_ended
from signoff.core.protocol.model import Protocol
from signoff.core.protocol.parse import join_sections, parse_protocol, sections_of
from signoff.supervisor.prepare import PROTOCOL_FILE
from signoff.supervisor.reports.lines import Tone
from signoff.supervisor.setup.dry_run import meaning, try_checks
from signoff.supervisor.setup.refine import refine
from signoff.ui.web import advice, widgets
from signoff.ui.web.app_state import AppState, Draft, Refinement
from signoff.ui.web.frame import frame, heading, project_picker
from signoff.ui.web.unsaved import OpenFile

_FIELDS = {
    "input": ("INPUT", "What exists now, what is wrong or missing, and where to look."),
    "target": ("TARGET", "1. What must be true at the end.\n   Check: `a command that shows it`"),
    "restriction": ("RESTRICTIONS", "- What the agent must leave alone, and when it should stop and ask."),
    "notes": ("Above the sections", ""),
}
_RATING_TONES = {"excellent": "good", "good": "good", "fair": "warning", "poor": "bad"}


def wizard_page(app_state: AppState) -> None:
    with frame(app_state, "Protocol"):
        heading("Write a protocol", "Say what should be true when the work is done. A check is what proves it.")
        advice.name_controls({"signoff init": "Refine with AI"})
        with project_picker(app_state) as root:
            if root:
                Wizard(app_state, root)


class Wizard:
    def __init__(self, app_state: AppState, root: Path) -> None:
        self._app_state = app_state
        self._root = root
        self._file = OpenFile(app_state, root, root / PROTOCOL_FILE)
        self._draft = draft = app_state.drafts.get(root) or Draft(sections_of(self._file.known), self._file.known)
        self._file.known = draft.on_disk
        self._saved = sections_of(draft.on_disk)
        self._suites = detect_suites(root)
        self._results: dict[str, CommandResult] = {}
        self._refinements = draft.refinements
        with widgets.box("columns"):
            with widgets.card(PROTOCOL_FILE):
                self._draw_editor(draft.sections)
            with widgets.box("stack"):
                with widgets.card("Quality"):
                    self._score = widgets.Live(self._audit, _draw_score)
                with widgets.card("Targets", "The best check fails today, and passes only when the work is done."):
                    self._targets = widgets.Live(lambda: (self._audit(), dict(self._results)), _draw_targets)
                    with widgets.box("actions"):
                        widgets.button("Try the checks", self._try_checks, icon="science")
        for area in self._areas.values():
            area.on_value_change(self._changed)
        self._fill(draft.sections)
        ui.timer(widgets.TICK, self._show_status)

    def _draw_editor(self, sections: dict[str, str]) -> None:
        self._areas = {
            name: widgets.area(label, sections[name], hint, "mono") for name, (label, hint) in _FIELDS.items()
        }
        with widgets.box("actions"):
            widgets.button("Refine with AI", self._refine, icon="auto_awesome")
            self._undo = widgets.button("Back to my draft", self._take_back, icon="undo")
            self._discard = widgets.button("Discard my edits", self._discard_edits)
            self._status = widgets.text("", "hint grow")
            widgets.button("Save", self._save)
            widgets.button("Save and launch…", self._save_and_go, "primary")

    @property
    def _sections(self) -> dict[str, str]:
        return {name: area.value or "" for name, area in self._areas.items()}

    def _parsed_protocol(self) -> Protocol:
        if not any(map(str.strip, self._sections.values())):
            raise InputError("Under TARGET, list what should be true at the end.")
        if len((text := join_sections(self._sections)).encode(errors="replace")) > SIZE_LIMIT:
            raise InputError("The protocol is larger than the size limit of 1 MB.")
        return bind_suite(parse_protocol(text), self._root, self._suites)

    def _audit(self) -> Audit | str:
        try:
            return audit(self._parsed_protocol())
        except InputError as error:
            return str(error)

    def _changed(self) -> None:
        drafts = self._app_state.drafts
        if self._sections != self._saved:
            self._keep_as_a_draft()
        elif drafts.get(self._root) is self._draft:  # otherwise it is another tab's
            del drafts[self._root]
        self._undo.set_visibility(bool(self._refinements))
        self._show_status()
        self._score.update()
        self._targets.update()

    def _keep_as_a_draft(self) -> None:
        self._draft = self._app_state.drafts[self._root] = Draft(self._sections, self._file.known, self._refinements)

    def _is_on_disk(self) -> bool:
        return self._sections == self._saved and self._file.read() == self._file.known

    def _show_status(self) -> None:
        is_edited = self._sections != self._saved
        try:
            is_stale = self._file.read() != self._file.known
        except InputError:
            is_stale = True
        if is_stale:
            self._status.text = f"Not saved: the file {'has changed' if self._file.path.exists() else 'is gone'}"
        elif is_edited:
            self._status.text = "Not saved"
        else:
            self._status.text = "Saved" if self._file.known else ""
        self._discard.text = "Discard my edits" if is_edited else "Load the file"
        self._discard.set_visibility(is_edited or (is_stale and self._file.path.exists()))

    def _fill(self, sections: dict[str, str]) -> None:
        """A file with a layout of its own is edited as one text."""
        is_whole = bool(sections["notes"]) and not any(sections[name] for name in _FIELDS if name != "notes")
        for name, area in self._areas.items():
            area.value = sections[name]
            area.set_visibility(bool(sections[name]) if name == "notes" else not is_whole)
        self._areas["notes"].label = "The whole file" if is_whole else _FIELDS["notes"][0]
        self._changed()

    async def _discard_edits(self) -> None:
        if self._sections == self._saved or await widgets.confirm(
            "Discard your edits?", f"The page goes back to `{self._file.path}`.", "Discard"
        ):
            self._file.known = self._file.read()
            self._refinements = ()
            self._saved = sections_of(self._file.known)
            self._fill(self._saved)

    async def _try_checks(self) -> None:
        if not (protocol := self._parsed_protocol()).commands:
            raise InputError("No target has a check yet. Under a target, write: Check: `command`")
        self._results = {}
        async for result in try_checks(
            self._app_state.home, self._root, self._app_state.settings(self._root), protocol
        ):
            self._results[result.command] = result
            self._targets.update()

    async def _refine(self) -> None:
        draft = join_sections(self._sections) if any(map(str.strip, self._sections.values())) else ""
        proposal = await refine(self._app_state.home, self._root, self._app_state.settings(self._root), draft)

        def accept() -> None:
            parse_protocol(edited.value or "")
            self._refinements += (Refinement(self._sections, sections_of(widgets.clean(proposal))),)
            self._fill(sections_of(edited.value or ""))
            sheet.close()

        with widgets.dialog("A proposal", "wide") as sheet:
            widgets.text("A model wrote this. Read each check: it is a command that will run on your machine.", "hint")
            edited = widgets.area("Proposed protocol", widgets.clean(proposal), classes="mono")
            widgets.choices(sheet, "Accept", accept)

    async def _take_back(self) -> None:
        last = self._refinements[-1]
        if self._sections in (last.proposed, self._saved) or await widgets.confirm(
            "Go back to your draft?", "Your edits to the proposal are lost.", "Go back"
        ):
            self._refinements = self._refinements[:-1]
            self._fill(last.replaced)

    async def _save(self) -> bool:
        self._parsed_protocol()
        sections = self._sections
        # A file that was not edited keeps its own spacing.
        if not await self._file.save(self._file.known if sections == self._saved else join_sections(sections)):
            return False
        self._saved = sections
        self._changed()
        return True

    async def _save_and_go(self) -> None:
        refuse_open_ended(self._parsed_protocol())
        draft = self._app_state.drafts.get(self._root)
        if draft and draft is not self._draft and draft.sections != self._sections:
            words = "Another tab has edits to this protocol that are not saved. Launching this text drops them."
            if not await widgets.confirm("Drop the other tab's edits?", words, "Drop them"):
                return
        if self._app_state.is_busy(self._root) and not self._is_on_disk():
            self._keep_as_a_draft()  # which can be launched too
        elif not await self._save():
            return
        else:
            self._app_state.drafts.pop(self._root, None)  # the form would show another tab's draft
        self._app_state.root = self._root
        ui.navigate.to("/run#new")


def _draw_score(result: Audit | str) -> None:
    if isinstance(result, str):
        widgets.advice(result, "hint")
        return
    with widgets.box("actions"):
        widgets.text(f"{result.quality:.0%}", "figure large")
        widgets.pill(result.rating, _RATING_TONES[result.rating])
    for name in ("clarity", "testability", "completeness"):
        share = getattr(result, name)
        with widgets.box("score"):
            widgets.text(name.capitalize())
            widgets.meter(name, share, _tone_of(share))
            widgets.text(f"{share:.0%}", "hint")
    for remark in result.remarks:
        widgets.prose(remark, "hint")


def _draw_targets(data: tuple[Audit | str, dict[str, CommandResult]]) -> None:
    scored, results = data
    for number, target in enumerate(() if isinstance(scored, str) else scored.targets[:50], 1):
        with widgets.box("item"):
            widgets.prose(f"{number}. {target.text}")
            if target.check:
                widgets.text(
                    f"{target.check} (the project's test command)" if target.bound else target.check, "command"
                )
            if result := results.get(target.check or ""):
                with widgets.box(tag="details"):
                    with widgets.box(tag="summary"):
                        widgets.pill(meaning(result), "warning" if result.passed else "action")
                    widgets.code(result.output or "It printed nothing.")
            for remark in target.remarks:
                widgets.prose(remark, "hint")


def _tone_of(share: float) -> Tone:
    if share >= 0.75:
        return "good"
    return "warning" if share >= 0.5 else "bad"
