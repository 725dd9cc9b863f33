from datetime import datetime

from pydantic import Field

from stockade.core.schemas import Output
from stockade.denials.models import Outcome
from stockade.nodes.schemas import ContainerRef, NodeRef
from stockade.profiles.models import Layer


class DenialOut(Output):
    id: int
    node: NodeRef
    container: ContainerRef | None = Field(description="Null when the record names none of ours.")
    first_at: datetime
    last_at: datetime
    count: int
    result: Outcome = Field(description="`allowed`: audit mode let through what no rule allows.")
    operation: str
    target: str = Field(description="The path, capability, socket or peer.")
    layer: Layer | None = Field(description="Null under a merged profile.")
    artefact: str
    fields: dict[str, str] = Field(description="By the kernel's names: `comm`, `denied_mask`, ...")
    raw: str
