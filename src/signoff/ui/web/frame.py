"""What every page has: the navigation, the queue's counts and the theme."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nicegui import ui

from signoff.core.errors import SignoffError
from signoff.ui.web import advice, widgets
from signoff.ui.web.app_state import AppState

_PAGES = {"Protocol": "/wizard", "Runs": "/run", "Evolve": "/evolve", "Settings": "/settings"}


@contextmanager
def frame(app_state: AppState, section: str, title: str = "") -> Iterator[None]:
    ui.page_title(f"{title or section} · Signoff")
    with ui.context.client.layout, widgets.box("top", "header") as header, widgets.box("bar"):
        widgets.link("Signoff", "/run", "brand")
        with widgets.box(tag="nav"):
            for name, path in _PAGES.items():
                widgets.link(name, path).props("aria-current=page" if name == section else "")
        counts = widgets.Live(lambda: _counts(app_state), _draw_counts, "counts")
        counts.element.props("role=status")
        _theme_button(app_state)
    header.move(target_index=0)
    ui.timer(widgets.TICK, counts.update)
    with widgets.box("page"):
        if app_state.banner:
            widgets.text(app_state.banner, "banner")
        try:
            yield
        except SignoffError as error:  # such as a settings file that cannot be read
            _draw_error(error)


def _draw_error(error: SignoffError) -> None:
    widgets.text(advice.for_this_page(str(error)), "banner bad").props("role=alert")


def _counts(app_state: AppState) -> tuple[int, int, int]:
    statuses = Counter(row.status for row in app_state.runs())
    return statuses["queued"], statuses["running"], statuses["blocked"]


def _draw_counts(counts: tuple[int, int, int]) -> None:
    queued, running, blocked = counts
    widgets.pill(f"{running} running", "action" if running else "quiet")
    widgets.pill(f"{queued} queued", "quiet")
    if blocked:
        widgets.pill(f"{blocked} blocked", "warning")


def _theme_button(app_state: AppState) -> None:
    mode = ui.dark_mode(app_state.recall("dark"))

    async def switch() -> None:
        mode.value = not await ui.run_javascript("Quasar.Dark.isActive", timeout=10)
        app_state.remember("dark", mode.value)

    widgets.button("", switch, "icon", "contrast").props('aria-label="Switch between light and dark"')


def heading(title: str, lead: str) -> None:
    with widgets.box():
        widgets.text(title, tag="h1")
        widgets.text(lead, "lead")


@contextmanager
def project_picker(app_state: AppState) -> Iterator[Path | None]:
    """What is drawn within is about this project, and is hidden while the field names another."""

    def open_folder() -> None:
        app_state.open(folder.value or "")
        ui.navigate.reload()

    known = list(
        dict.fromkeys(widgets.clean(row.workspace) for row in app_state.runs() if app_state.store.is_here(row))
    )[:50]
    with widgets.box("picker"):
        folder = widgets.field("Project folder", app_state.root, placeholder="/path/to/project", autocomplete=known)
        opener = widgets.button("Open", open_folder, icon="folder_open")
    folder.on("keydown.enter", lambda: opener.run_method("click"))
    shown = folder.value
    with widgets.box("stack") as about_it:
        folder.on_value_change(lambda: about_it.set_visibility(folder.value == shown))
        try:
            yield app_state.root
        except SignoffError as error:
            _draw_error(error)
