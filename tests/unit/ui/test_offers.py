"""Which controls a run's page offers."""

from dataclasses import asdict

from logged_runs import LoggedRun, committed_project

from signoff.core.findings import Finding
from signoff.store.log import Store
from signoff.supervisor.actions.undo import undo
from signoff.ui.web.run.offers import offers

SUSPICION = Finding(kind="suspicion", source="scan", summary="It looks odd.", number=1)


def offered(run):
    return {name for name, value in asdict(offers(run.store, run.row, run.state, run.where)).items() if value}


def test_only_what_can_work_is_offered(home, tmp_path):
    run = LoggedRun(Store(home), committed_project(tmp_path / "project", {"a.txt": "old\n"}), in_place=True)
    run.turn({"a.txt": "new\n"}, findings=(SUSPICION,))
    assert offered(run) == set()
    assert offered(run.end("blocked")) == {"approve", "resume", "write", "undo", "restore", "commit", "pull_request"}
    undo(run.store, run.id, "start", force=False)
    assert offered(run) == {"resume", "write", "apply", "take_back", "restore", "follow_up"}
    LoggedRun(run.store, run.root)
    assert offered(run) == {"resume", "follow_up", "other_run"}
