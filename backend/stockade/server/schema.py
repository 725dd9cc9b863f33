"""Brings a database to the current schema, and seeds a new one."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.exc import OperationalError

from stockade.accounts import install, teams
from stockade.bindings import service as bindings
from stockade.changes import models as change_tables
from stockade.core import bundled, jobs
from stockade.core.context import Context
from stockade.core.errors import CannotStart
from stockade.core.tables import Base
from stockade.denials import models as denial_tables
from stockade.libraries import service as libraries
from stockade.nodes import authority
from stockade.profiles import service as profiles
from stockade.rollouts import models as rollout_tables

# Importing these registers every table that the services above do not.
_TABLES = (change_tables, denial_tables, rollout_tables, jobs)
METADATA = Base.metadata


def alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(bundled.MIGRATIONS).replace("%", "%%"))
    return config


def prepare(context: Context) -> None:
    """Safe to run from several processes at once."""
    try:
        with context.database.write() as tx:
            tx.lock("schema")
            config = alembic_config()
            config.attributes["connection"] = tx.connection()
            command.upgrade(config, "head")
            is_new = install.create_if_new(tx)
            starter = libraries.add_starter(tx)
            default = profiles.add_runtime_default(tx, teams.platform(tx).id, starter)
            if is_new:
                authority.create(tx)
                bindings.start(tx, default)
    except OperationalError as error:
        raise CannotStart(f"cannot use the database: {error.orig}") from None
    except CommandError as error:
        raise CannotStart(f"the database is from a newer Stockade than this one: {error}") from None
