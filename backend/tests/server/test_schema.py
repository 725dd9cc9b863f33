from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from pydantic import SecretStr
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from stockade.core.context import Context
from stockade.core.errors import CannotStart
from stockade.policy import builtin
from stockade.server import schema
from tests.support.api import binding
from tests.support.node import FakeNode
from tests.support.policy import CLEAN, host


def test_the_migrations_build_what_the_models_describe(site):
    with site.transaction() as tx:
        assert compare_metadata(MigrationContext.configure(tx.connection()), schema.METADATA) == []


def test_starting_again_changes_nothing(site):
    before = site.admin.get("/trail/head")
    schema.prepare(site.context)
    assert site.admin.get("/trail/head") == before


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE revisions SET text = ''",
        "UPDATE library_versions SET sha256 = ''",
        "UPDATE trail SET actor = ''",
        "DELETE FROM trail",
    ],
)
def test_the_database_refuses_to_rewrite_history(site, statement):
    with pytest.raises(DBAPIError, match="append-only"), site.transaction() as tx:
        tx.execute(text(statement))


def test_another_secret_key_is_refused(site):
    settings = site.settings.model_copy(update={"secret_key": SecretStr("another key " * 4)})
    with (
        closing(Context(settings)) as context,
        pytest.raises(CannotStart, match="another secret key"),
    ):
        schema.prepare(context)


def test_a_database_from_a_newer_release_is_refused(site):
    with site.transaction() as tx:
        tx.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(CannotStart, match="newer Stockade"):
        schema.prepare(site.context)


def test_a_newer_default_host_layer_reaches_nodes_only_through_a_change(site, monkeypatch):
    site.ship(bindings=[binding(site.author.create_profile("web", CLEAN))])
    monkeypatch.setattr(builtin, "runtime_default", lambda: host("deny /newly/denied r,"))
    schema.prepare(site.context)
    with FakeNode(site) as node:
        assert "/newly/denied" not in str(node.artefact(node.choice("web").artefact_sha256))
        [default] = site.author.items("/profiles", layer="host")
        site.ship(revision_ids=[site.author.get(f"/profiles/{default['id']}")["head"]["id"]])
        node.next_desired()
        assert "/newly/denied" in str(node.artefact(node.choice("web").artefact_sha256))
