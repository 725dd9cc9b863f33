import uuid

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from stockade.core.tables import Base, Record


class Rollout(Record):
    __tablename__ = "rollouts"

    generation: Mapped[int] = mapped_column(ForeignKey("generations.number"))
    team_id: Mapped[uuid.UUID] = mapped_column(ForeignKey("teams.id"))
    actor: Mapped[str]


class RolloutTarget(Base):
    __tablename__ = "rollout_targets"

    rollout_id: Mapped[uuid.UUID] = mapped_column(ForeignKey("rollouts.id"), primary_key=True)
    node_id: Mapped[uuid.UUID] = mapped_column(ForeignKey("nodes.id"), primary_key=True)
