import uuid
from datetime import datetime

from pydantic import Field

from stockade.core.schemas import Output
from stockade.nodes.schemas import Connection, NodeRef, Sync


class RolloutNode(Output):
    node: NodeRef
    connection: Connection
    state: Sync
    error: str = Field(description="The agent's own words, when refused.")


class RolloutOut(Output):
    id: uuid.UUID
    created_at: datetime
    actor: str
    generation: int
    applied: int
    pending: int
    refused: int
    items: list[RolloutNode] = Field(description="Refused first. Nodes enrolled later get it too.")
    total: int
