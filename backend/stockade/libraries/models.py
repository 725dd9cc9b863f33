import enum
import uuid

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from stockade.core.tables import Record


class Origin(enum.StrEnum):
    starter = "starter"
    upload = "upload"
    server = "server"
    node = "node"


class Library(Record):
    __tablename__ = "libraries"

    name: Mapped[str] = mapped_column(unique=True)
    is_starter: Mapped[bool] = mapped_column(default=False)


class LibraryVersion(Record):
    """Immutable: a trigger refuses updates and deletes."""

    __tablename__ = "library_versions"
    __table_args__ = (UniqueConstraint("library_id", "number"),)

    library_id: Mapped[uuid.UUID] = mapped_column(ForeignKey("libraries.id"))
    number: Mapped[int]
    origin: Mapped[Origin]
    origin_detail: Mapped[str]
    author: Mapped[str]
    sha256: Mapped[str]
    file_count: Mapped[int]
    files: Mapped[dict[str, str]] = mapped_column(deferred=True)

    library: Mapped[Library] = relationship(lazy="joined", innerjoin=True)
