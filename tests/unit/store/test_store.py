import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from signoff.core.errors import SignoffError
from signoff.core.events import AgentSaid, RunStarted
from signoff.core.limits import Limits
from signoff.core.protocol.model import protocol_from_goal
from signoff.core.redact import Redactor
from signoff.core.state.fold import fold
from signoff.store import database, schema
from signoff.store.log import Store


def test_the_migrations_lead_to_the_tables_that_a_new_store_gets():
    with sa.create_engine("sqlite://").begin() as connection:
        database.migrate(connection)
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.VERSION
        assert compare_metadata(context, schema.metadata) == []


def test_a_store_from_a_newer_release_is_refused(home):
    with Store(home).transaction() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(SignoffError, match="newer Signoff"):
        Store(home)


def test_a_damaged_store_gives_a_clear_error(home):
    home.database.write_text("not a database" * 100)
    with pytest.raises(SignoffError, match="cannot be used"):
        Store(home)


def test_events_come_back_in_order_with_odd_text_and_no_secret(home):
    redactor = Redactor()
    redactor.add("made-up-secret")
    started = RunStarted(brief=protocol_from_goal("'); DROP TABLE runs; --", []), workspace="/w", limits=Limits())
    log = Store(home).create(started, redactor)
    for number in range(600):
        log.record(AgentSaid(text=f"{number} \udcff\0 made-up-secret"))
    first, *rest = (event for _, event in Store(home).events(log.run))
    assert first == started
    assert [event.text for event in rest] == [f"{number} \udcff\0 [redacted]" for number in range(600)]
    assert Store(home).state(log.run) == log.state == fold(Store(home).events(log.run))
