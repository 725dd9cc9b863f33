"""Runs on the connection that `stockade.server.schema` opens, inside its transaction."""

from typing import Literal

from alembic import context
from sqlalchemy import JSON, Enum

from stockade.core.tables import UtcDateTime
from stockade.server.schema import METADATA


def _render_type(kind: str, item: object, _: object) -> str | Literal[False]:
    """Keeps drafted migrations free of application code, which will move on."""
    if isinstance(item, UtcDateTime):
        return "sa.DateTime(timezone=True)"
    if isinstance(item, Enum):
        return f"sa.String({item.length})"
    return "JSON" if isinstance(item, JSON) else False


connection = context.config.attributes["connection"]
if connection.dialect.name == "postgresql":
    # Give up sooner than queue every running process behind a lock that we wait for.
    connection.exec_driver_sql("SET LOCAL lock_timeout = '4s'")
context.configure(connection=connection, target_metadata=METADATA, render_item=_render_type)
context.run_migrations()
