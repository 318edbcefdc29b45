"""The tasks and the child runs of a swarm, a competition or an Occam pass."""

from functools import partial
from typing import Any

from signoff.core.text import count, one_line, some
from signoff.supervisor.reports import views
from signoff.ui.web import widgets
from signoff.ui.web.run.folder import FolderControls
from signoff.ui.web.run.watch import Watch


def children(watch: Watch, folder: FolderControls) -> widgets.Live[Any]:
    child_runs = watch.state.child_runs

    def read() -> tuple[list[dict[str, Any]], list[tuple[str, str, str]], bool]:
        unstarted = [
            (
                f"{task.id}: {task.title}",
                "held" if task.id in child_runs.held else "waiting",
                some(child_runs.held.get(task.id) or task.depends_on),
            )
            for task in child_runs.tasks
            if not child_runs.attempts(task.id)
        ]
        return views.children(watch.status, watch.state), unstarted, watch.offers.write

    def draw(data: tuple[list[dict[str, Any]], list[tuple[str, str, str]], bool]) -> None:
        started, unstarted, may_apply = data
        if not started and not unstarted:
            return
        with (
            widgets.card("Entrants, best first" if watch.state.mode == "compete" else "Child runs"),
            widgets.box("runs"),
        ):
            for child in started:
                _draw_child(child, with_title=watch.state.mode == "swarm")
                if (
                    may_apply
                    and child["size"]
                    and not (child["adopted"] or child["conflicts"] or watch.state.mode == "compete")
                ):
                    with widgets.box("actions"):
                        widgets.button(
                            f"Apply the change of {one_line(child['label'], 20)}",
                            partial(folder.apply_child, child["run"]),
                        )
            for title, status, why in unstarted:
                with widgets.box("run"):
                    widgets.text(title, "title")
                    widgets.pill(status, "warning" if status == "held" else "quiet")
                    widgets.text(why and f"{'Needs approval' if status == 'held' else 'After'}: {why}", "hint")

    return widgets.Live(read, draw)


def _draw_child(child: dict[str, Any], *, with_title: bool) -> None:
    figures = []
    if child["reason"]:  # it has ended
        figures += [f"{count(child['met'], 'target')} met", count(child["size"], "line"), count(child["turns"], "turn")]
        if child["cost"] is not None:
            figures.append(f"${child['cost']:.2f}")
    with widgets.link("", f"/run/{child['run']}", "run"):
        widgets.text(f"{child['label']}: {child['title']}" if with_title else child["label"], "title")
        widgets.pill(views.child_status(child))
        widgets.text(" · ".join([*figures, child["run"]]), "hint")
