"""Which database each version of opencode gets, and how the logins of version 2 reach ours."""

import json
import sqlite3
from contextlib import closing

import pytest

from signoff.providers.engines.base import EngineError
from signoff.providers.engines.opencode.databases import users, variables_v1
from signoff.providers.engines.opencode.logins import share_logins

V2 = """
CREATE TABLE session_v2 (id);
CREATE TABLE credential (id PRIMARY KEY, integration_id, value);
CREATE TABLE kv (key PRIMARY KEY, value, time_created, time_updated);
"""


def make(file, schema=V2, **logins):
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file)) as database, database:
        database.executescript(schema)
        for name, value in logins.items():
            database.execute("INSERT INTO credential (id, value) VALUES (?, ?)", [name, json.dumps(value)])
    return file


def logins_in(file):
    with closing(sqlite3.connect(file)) as database:
        return {name: json.loads(value) for name, value in database.execute("SELECT id, value FROM credential")}


def key(text):
    return {"type": "key", "key": text}


def token(expires):
    return {"type": "oauth", "refresh": f"until {expires}", "expires": expires}


@pytest.mark.parametrize(
    ("schema", "variables"),
    [
        (None, {}),
        ("CREATE TABLE session (id);", {}),
        (V2, {"OPENCODE_DB": "signoff-1.db"}),
        (V2 + "CREATE TABLE session (id);", {"OPENCODE_DB": "signoff-1.db"}),
    ],
    ids=["none", "made by 1", "made by 2", "upgraded by 2"],
)
@pytest.mark.parametrize("chosen", [{}, {"OPENCODE_DB": "my #1?.db"}])
def test_version_1_leaves_only_a_database_that_version_2_has_taken(tmp_path, schema, variables, chosen):
    env = {"HOME": str(tmp_path), **chosen}
    before = make(users(env), schema).read_bytes() if schema else None
    assert variables_v1(env) == variables
    assert (users(env).read_bytes() if users(env).exists() else None) == before


def test_our_logins_follow_the_users_and_no_key_goes_back(tmp_path):
    theirs = make(tmp_path / "theirs.db", new=key("a"), changed=key("b"))
    newer_schema = V2.replace("integration_id, value", "integration_id, value, added_later")
    ours = make(tmp_path / "ours.db", newer_schema, changed=key("planted"), signed_out=key("c"))
    before = theirs.read_bytes()
    share_logins(theirs, ours)
    assert logins_in(ours) == {"new": key("a"), "changed": key("b")}
    assert theirs.read_bytes() == before


def test_a_renewed_token_reaches_the_other_database_whichever_has_renewed_it(tmp_path):
    theirs = make(tmp_path / "theirs.db", by_us=token(1), by_them=token(5), a_key=key("a"))
    ours = make(tmp_path / "ours.db", by_us=token(2), by_them=token(4), a_key=token(9))
    share_logins(theirs, ours)
    assert logins_in(theirs) == logins_in(ours) == {"by_us": token(2), "by_them": token(5), "a_key": key("a")}


def test_logins_imported_from_version_1_stay_until_version_2_has_the_users_database(tmp_path):
    theirs = make(tmp_path / "theirs.db", "CREATE TABLE credential (id, value);")
    ours = make(tmp_path / "ours.db", imported=key("a"))
    share_logins(theirs, ours)
    share_logins(tmp_path / "missing.db", ours)
    assert logins_in(ours) == {"imported": key("a")}
    assert not (tmp_path / "missing.db").exists()


def test_a_damaged_database_is_named(tmp_path):
    (tmp_path / "theirs.db").write_text("This is no database. " * 20)
    with pytest.raises(EngineError, match=r"theirs\.db.*not a database"):
        share_logins(tmp_path / "theirs.db", make(tmp_path / "ours.db"))
