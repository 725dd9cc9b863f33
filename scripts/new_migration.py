"""Drafts a migration from the difference between the models and the migrations so far."""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from alembic import command

from stockade.core.context import Context
from stockade.core.settings import Settings
from stockade.server.schema import alembic_config


def main(number: str, message: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(data=Path(folder), database_url=None, redis_url=None)
        with closing(Context(settings)) as context, context.database.write() as tx:
            config = alembic_config()
            config.attributes["connection"] = tx.connection()
            command.upgrade(config, "head")
            command.revision(config, message, autogenerate=True, rev_id=number)


if __name__ == "__main__":
    main(*sys.argv[1:])
