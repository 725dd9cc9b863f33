import uuid
from datetime import datetime

from sqlalchemy import BigInteger
from sqlalchemy.orm import Mapped, mapped_column

from stockade.core.tables import Base, Json


class TrailEntry(Base):
    __tablename__ = "trail"

    sequence: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    at: Mapped[datetime]
    actor: Mapped[str]
    action: Mapped[str] = mapped_column(index=True)
    team_id: Mapped[uuid.UUID | None] = mapped_column(index=True)
    subject: Mapped[str]
    subject_id: Mapped[uuid.UUID | None]
    details: Mapped[Json]
    mac: Mapped[str]
