"""The short words, icons and tones that the board and the run page give to a state."""

from signoff.core.state import State
from signoff.supervisor.reports.whereabouts import Whereabouts

TARGET_MARKS = {
    "verified": ("check_circle", "good"),
    "judged": ("gavel", "judge"),
    "passing": ("drag_handle", "judge"),
    "unmet": ("radio_button_unchecked", "quiet"),
}
_PLACES = {
    "nothing": ("No file changed", "remove", "quiet"),
    "in": ("In your folder", "folder", "good"),
    "part": ("Partly in your folder", "rule_folder", "warning"),
    "another version": ("Another version is in your folder", "history", "warning"),
    "edited": ("Edited since it was written", "edit", "warning"),
    "out": ("Not in your folder", "folder_off", "warning"),
    "unknown": ("Whereabouts unknown", "help", "warning"),
}
_PUBLISHED = {"branch": "On a branch", "commit": "In a commit", "pull request": "In a pull request"}


def place_in_brief(state: State, where: Whereabouts) -> tuple[str, str, str]:
    """Words, an icon and a tone."""
    if where.place == "published" and state.published:
        return _PUBLISHED[state.published.form], "call_split", "action"
    if state.mode == "verify" and where.files:
        if set(where.files.values()) == {"in"}:
            return "In your folder, as reviewed", "folder", "action"
        return "Changed since the review", "edit", "warning"
    words, icon, tone = _PLACES.get(where.place, _PLACES["unknown"])
    if where.place == "nothing" and not state.ended:
        words = "No change is saved yet"
    is_signed_off = bool(state.ended and state.ended.status == "done")
    if where.place == "in" and not is_signed_off:
        return "In your folder, with no sign-off", icon, "warning"
    if where.place == "out" and not is_signed_off:
        tone = "quiet"  # which is where such work belongs
    return words, icon, tone
