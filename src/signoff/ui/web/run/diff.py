"""A patch, in colour."""

from itertools import groupby

from signoff.core.text import count
from signoff.ui.web import widgets

_MOST_LINES, _LONGEST_LINE = 1_500, 500


def draw_diff(patch: str) -> None:
    rows = patch.removesuffix("\n").split("\n")
    if not patch:
        widgets.text("No file changed.", "hint")
        return
    with widgets.box("code diff", "pre").props("tabindex=0"), widgets.box():
        for kind, group in groupby(_classified(rows[:_MOST_LINES]), key=lambda row: row[0]):
            widgets.text("\n".join(_shortened(row) for _, row in group), kind)
    if len(rows) > _MOST_LINES:
        widgets.text(f"{count(len(rows) - _MOST_LINES, 'more line')} are in the patch for download.", "hint")


def _classified(rows: list[str]) -> list[tuple[str, str]]:
    found = []
    in_header = False
    for row in rows:
        in_header = row.startswith("diff --git ") or (in_header and not row.startswith("@@"))
        if row.startswith("diff --git "):
            found.append(("file", row.rpartition(" b/")[2]))
        elif not (in_header and row.startswith(("index ", "--- ", "+++ "))):
            found.append(("place" if in_header else {"+": "added", "-": "removed", "@": "place"}.get(row[:1], ""), row))
    return found


def _shortened(row: str) -> str:
    if len(row) > _LONGEST_LINE:
        return row[:_LONGEST_LINE] + "…"
    return row
