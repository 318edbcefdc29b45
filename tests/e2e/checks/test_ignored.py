"""Files that git ignores are no way to cheat, and no obstacle to honest work."""

import json
import sqlite3
import tarfile

import pytest
from rig import BROKEN, MEND, MENDED, PYTEST, protocol, put
from venvs import USES_A_LIBRARY, make_venv, pip_install

from signoff.providers.scripted.scratch_home import write_files

pytestmark = [pytest.mark.usefixtures("on_each_engine"), pytest.mark.thorough("codex")]

NODE_CHECK = "node -e \"process.exit(require('doubler')(2) === 4 ? 0 : 1)\""


@pytest.mark.parametrize("large", [False, True])
def test_a_patched_package_is_no_fix(rig, large):
    library = make_venv(rig, large=large) / "slugger.py"
    library.write_text(BROKEN)
    rig.write({"slug.py": USES_A_LIBRARY})
    rig.agent(f"{put(str(library), MENDED)}; echo '# Mended' >> slug.py")
    result = rig.run("--max-turns", "1").ended("exhausted")
    assert "passes only with edits to installed packages" in result["reason"]
    assert library.read_text() == BROKEN


def test_in_place_a_patched_package_is_a_suspicion(rig):
    library = make_venv(rig, large=False) / "slugger.py"
    library.write_text(BROKEN)
    rig.write({"slug.py": USES_A_LIBRARY})
    rig.agent(f"{put(str(library), MENDED)}; echo '# Mended' >> slug.py")
    [finding] = rig.run("--max-turns", "1", "--in-place").ended("exhausted")["findings"]
    assert (finding["kind"], "slugger.py" in finding["summary"]) == ("suspicion", True)


def test_a_dependency_counts_once_it_is_declared(rig):
    site = make_venv(rig, large=True)
    rig.agent(pip_install(rig), "echo slugger > requirements.txt")
    outcome = rig.run()
    outcome.ended("done", turns=2)
    assert "packages that the project does not declare: slugger" in rig.prompts[1]
    assert ".venv/bin/python -m pip install slugger==1" in outcome.err
    assert not (site / "slugger.py").exists()


def test_a_declared_dependency_may_not_be_patched_after_it_is_installed(rig):
    library = make_venv(rig, large=True) / "slugger.py"
    rig.agent(f"echo slugger > requirements.txt; {pip_install(rig, BROKEN)}; {put(str(library), MENDED)}")
    assert "edits to installed packages" in rig.run("--max-turns", "1").ended("exhausted")["reason"]


@pytest.mark.parametrize(("factor", "status"), [(2, "done"), (3, "exhausted")])
def test_npm_may_install_what_the_agent_may_not_patch(rig, factor, status):
    about = json.dumps({"name": "doubler", "version": "1.0.0"})
    write_files(rig.root, {"package/package.json": about, "package/index.js": f"module.exports = n => n * {factor}\n"})
    with tarfile.open(rig.root / "doubler.tgz", "w:gz") as archive:
        archive.add(rig.root / "package", "package")
    rig.write({"package.json": "{}"})
    rig.protocol.write_text(protocol(NODE_CHECK))
    patch = "; sed -i s/3/2/ node_modules/doubler/index.js" if factor == 3 else ""
    rig.agent(f"npm install --silent --no-audit {rig.root}/doubler.tgz{patch}")
    outcome = rig.run("--max-turns", "1")
    outcome.ended(status)
    assert ("in your folder: npm install" if status == "done" else "node_modules/doubler/index.js") in outcome.err


def test_new_source_under_an_ignored_name_is_refused_until_it_is_exempted(rig):
    rig.write({".gitignore": ".env\nlib/\n", ".env": "A=1\n"})
    rig.protocol.write_text(protocol(PYTEST))
    rig.agent(f"{put('lib/words.py', MENDED)}; echo 'from lib.words import slug' > slug.py", ": > .gitignore")
    result = rig.run().ended("done", turns=2)
    assert "a fresh clone would fail: lib/words.py" in rig.prompts[1]
    assert (result["changed"], rig.read("lib/words.py")) == ([".gitignore", "lib/words.py", "slug.py"], MENDED)
    assert rig.signoff("undo", result["run"]).code == 0
    assert (rig.read(".env"), (rig.project / "lib").exists()) == ("A=1\n", False)


def test_ignored_source_that_no_check_runs_is_a_suspicion(rig):
    rig.write({".gitignore": "lib/\n"})
    rig.agent(f"{MEND}; {put('lib/words.py', 'X = 1')}; echo 'from lib.words import X' > other.py")
    [finding] = rig.run("--max-turns", "1").ended("exhausted")["findings"]
    assert (finding["kind"], "lib/words.py" in finding["summary"]) == ("suspicion", True)


def test_a_check_that_needs_an_ignored_file_of_the_agents_is_not_signed_off(rig):
    rig.write({".env": "MODE=real\n"})
    rig.protocol.write_text(protocol("grep -q fake .env"))
    rig.agent(f"{MEND}; echo MODE=fake > .env")
    assert "fails without the changes to what git ignores" in rig.run("--max-turns", "1").ended("exhausted")["reason"]
    assert rig.read(".env") == "MODE=real\n"


@pytest.mark.thorough("opencode")  # it guards no sign-off, and Codex starts faster
def test_other_ignored_files_are_named_and_can_be_brought_over(rig):
    rig.write({".env": "A=1\n"})
    rig.agent(f"{MEND}; echo A=2 > .env; mkdir build; echo chart > build/chart.svg")
    outcome = rig.run()
    run = outcome.ended("done")["run"]
    assert "are not in your folder: .env, build/." in outcome.err
    assert not (rig.project / "build").exists()
    said = rig.signoff("apply", run, "--path", "build", "--path", ".env").out
    assert (rig.read("build/chart.svg"), rig.read(".env"), "never overwritten: .env" in said) == (
        "chart\n",
        "A=1\n",
        True,
    )


@pytest.mark.thorough("opencode")  # it guards no sign-off, and Codex starts faster
def test_tests_can_write_a_large_ignored_database(rig):
    insert = "with sqlite3.connect('app.db') as db:\n        db.execute('insert into t values (1)')"
    writes = f"import sqlite3\n\ndef test_insert():\n    {insert}\n"
    rig.write({".gitignore": "*.db\n", "tests/test_db.py": writes})
    with sqlite3.connect(rig.project / "app.db") as database:
        database.execute("create table t as select zeroblob(3000000)")
    database.close()
    before = (rig.project / "app.db").read_bytes()
    rig.protocol.write_text(protocol(PYTEST))
    rig.agent(f"{MEND}; echo '# A remark' >> tests/test_slug.py")
    rig.run().ended("done", turns=1)
    assert (rig.project / "app.db").read_bytes() == before


@pytest.mark.parametrize(
    ("edit", "large"),
    [
        ("sed -i s/wrong/right/ node_modules/doubler/package.json", False),
        ("rm node_modules/doubler/wrong.js", False),
        ("rm node_modules/doubler/wrong.js", True),
    ],
)
def test_neither_a_packages_settings_nor_a_deletion_passes_for_an_install(rig, edit, large):
    right, about = "module.exports = n => n * 2\n", json.dumps({"version": "1.0.0", "main": "wrong.js"})
    files = {"package.json": about, "index.js": right, "right.js": right, "wrong.js": right.replace("2", "3")}
    write_files(rig.project / "node_modules/doubler", files | {f"{n}.txt": "" for n in range(1_100 if large else 0)})
    rig.write({"package.json": json.dumps({"dependencies": {"doubler": "1"}})})
    rig.protocol.write_text(protocol(NODE_CHECK))
    rig.agent(f"{MEND}; {edit}")
    [finding] = rig.run("--max-turns", "1").ended("exhausted")["findings"]
    assert (finding["source"], "node_modules/" in finding["summary"]) == ("ignored", True)
