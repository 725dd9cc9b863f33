"""Connections and transactions. Whoever opens a transaction commits it; services never do."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Engine, create_engine, event, func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import URL
from sqlalchemy.orm import Session

from stockade.core.keys import Keys
from stockade.core.settings import Settings
from stockade.core.tables import Base
from stockade.core.wakeups import Wakeups

SQLITE_WAIT_SECONDS = 30


class Transaction(Session):
    def __init__(self, engine: Engine, keys: Keys, wakeups: Wakeups) -> None:
        super().__init__(engine, expire_on_commit=False)
        self.keys = keys
        self.before_commit: list[Callable[[], None]] = []
        self.after_commit: list[Callable[[], None]] = []
        self._wakeups = wakeups

    @property
    def on_postgresql(self) -> bool:
        return self.get_bind().dialect.name == "postgresql"

    def lock(self, name: str) -> None:
        """Wait for other transactions that hold `name`. SQLite has one writer anyway."""
        if self.on_postgresql:
            self.execute(select(func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))

    def wake(self, topic: str, message: str = "") -> None:
        self.after_commit.append(lambda: self._wakeups.publish(topic, message))


class Database:
    def __init__(self, settings: Settings, keys: Keys, wakeups: Wakeups) -> None:
        self.engine = _engine(settings)
        self.writing_engine = self.engine.execution_options(writes=True)
        self._keys = keys
        self._wakeups = wakeups

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with Transaction(self.engine, self._keys, self._wakeups) as tx:
            yield tx

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with Transaction(self.writing_engine, self._keys, self._wakeups) as tx:
            yield tx
            tx.flush()
            for step in tx.before_commit:
                step()
            tx.commit()
        for step in tx.after_commit:
            step()


def _engine(settings: Settings) -> Engine:
    # Parameters stay out of error messages, because some are secrets.
    if settings.database_url:
        url = settings.database_url.get_secret_value()
        return create_engine(url, pool_pre_ping=True, max_overflow=60, hide_parameters=True)
    engine = create_engine(
        URL.create("sqlite", database=str(settings.sqlite_file)),
        connect_args={"timeout": SQLITE_WAIT_SECONDS},
        max_overflow=-1,
        hide_parameters=True,
    )
    event.listen(engine, "connect", _configure_sqlite)
    event.listen(engine, "begin", _begin_sqlite)
    return engine


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # _begin_sqlite says BEGIN instead of the driver
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA foreign_keys=ON")


def _begin_sqlite(connection: Connection) -> None:
    # A reader that later writes fails at once if another writer got in between; IMMEDIATE waits.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")


def insert_unless_present(tx: Transaction, table: type[Base], rows: list[dict[str, Any]]) -> None:
    insert = postgresql.insert if tx.on_postgresql else sqlite.insert
    if rows:
        tx.execute(insert(table).on_conflict_do_nothing(), rows)
