import enum
import uuid
from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey, Index, Integer
from sqlalchemy.orm import Mapped, mapped_column, relationship

from stockade.core.tables import Base
from stockade.nodes.models import Container, Node
from stockade.profiles.models import Layer


class Outcome(enum.StrEnum):
    denied = "denied"
    allowed = "allowed"  # in audit mode; enforcing would have denied it
    audit = "audit"  # allowed by a rule that asks for a record
    other = "other"


class Denial(Base):
    __tablename__ = "denials"
    __table_args__ = (Index(None, "container_id", "id"), Index(None, "node_id", "id"))

    id: Mapped[int] = mapped_column(
        BigInteger().with_variant(Integer(), "sqlite"), primary_key=True
    )
    node_id: Mapped[uuid.UUID] = mapped_column(ForeignKey("nodes.id"))
    container_id: Mapped[uuid.UUID | None] = mapped_column(ForeignKey("containers.id"))
    first_at: Mapped[datetime]
    last_at: Mapped[datetime]
    count: Mapped[int] = mapped_column(BigInteger)
    result: Mapped[Outcome]
    operation: Mapped[str]
    target: Mapped[str]
    layer: Mapped[Layer | None]
    artefact: Mapped[str]
    fields: Mapped[dict[str, str]]
    raw: Mapped[str]

    node: Mapped[Node] = relationship(lazy="raise")
    container: Mapped[Container | None] = relationship(lazy="raise")


class SpoolCursor(Base):
    """The last batch committed from one run of a node's sequence numbers."""

    __tablename__ = "spool_cursors"

    node_id: Mapped[uuid.UUID] = mapped_column(ForeignKey("nodes.id"), primary_key=True)
    spool_id: Mapped[str] = mapped_column(primary_key=True)
    sequence: Mapped[int] = mapped_column(BigInteger)
