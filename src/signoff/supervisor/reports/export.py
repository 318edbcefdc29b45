"""Copies a run out of the store: its reports, its log, and each turn's files."""

import json
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from signoff.core.errors import InputError
from signoff.core.events import Snapshot
from signoff.core.state import State
from signoff.store.log import Store
from signoff.supervisor.reports.files import timestamp, write_reports
from signoff.supervisor.reports.views import build_turns

_RESULTS = ".csv .tsv .json .jsonl .xml .png .jpg .jpeg .svg .pdf .parquet .npy .pkl"
_CODE = (
    ".py .pyi .js .jsx .mjs .cjs .ts .tsx .go .rs .java .kt .c .h .cc .cpp .hpp .cs .rb .php .swift .sh .sql "
    ".html .css .toml .yaml .yml .ini .cfg"
)
_SHELVES = {".log": "logs", **dict.fromkeys(_RESULTS.split(), "results"), **dict.fromkeys(_CODE.split(), "code")}


def export(store: Store, run: str, folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Name a new one, so that nothing is overwritten.")
    folder = folder.resolve()
    state = store.state(run)
    history = store.history(store.find(run))
    write_reports(store, run, folder)
    with (folder / "events.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(json.dumps({"at": at, **event.model_dump()}) + "\n" for at, event in store.events(run))
    for number, label, at, snapshot in _checkpoints(state):
        history.write_tree(snapshot, folder / ".checkpoints" / f"{number:04}_{label}")
        archive = folder / ".archive" / f"run_{int(at)}_{number:04}_{label}"
        for shelf in ("code", "results", "logs", "other"):
            (archive / shelf).mkdir(parents=True)
        blobs = history.blobs(snapshot)
        shelved = {f"{_SHELVES.get(PurePosixPath(path).suffix, 'other')}/{path}": blob for path, blob in blobs.items()}
        history.write_files(shelved, archive)
        metadata = {
            "timestamp": timestamp(at),
            "label": label,
            "archived_files": list(blobs),
            "workspace": state.workspace,
        }
        (archive / "archive_metadata.json").write_text(json.dumps(metadata, indent=2), encoding="utf-8")


def _checkpoints(state: State) -> Iterator[tuple[int, str, float, Snapshot]]:
    if not state.work.checkpoints:
        return
    turns = build_turns(state)
    yield 0, "start", state.clock.started_at, state.work.start
    yield from ((entry.number, "turn", entry.at, entry.snapshot) for entry in turns)
    if state.work.latest.tree != (turns[-1].snapshot if turns else state.work.start).tree:
        yield len(turns) + 1, "unreviewed", state.clock.now, state.work.latest
