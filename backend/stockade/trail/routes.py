from typing import Annotated

from fastapi import APIRouter, Query

from stockade.accounts.web import Caller, PlatformAdmin
from stockade.core import paging
from stockade.core.errors import Invalid
from stockade.core.schemas import Page
from stockade.core.web import Paged, Read, Search
from stockade.trail import service
from stockade.trail.schemas import TrailEntryOut, TrailHead, TrailVerification

router = APIRouter(prefix="/trail", tags=["trail"])


@router.get("")
def list_trail(
    tx: Read, caller: Caller, window: Paged, actor: Search = "", action: Search = "", q: Search = ""
) -> Page[TrailEntryOut]:
    """Newest first. Platform admins see everything, others their own teams' entries."""
    teams = None if caller.is_platform_admin else caller.roles
    entries, total = paging.fetch(tx, service.search(teams, actor, action, q), window)
    return Page(items=[TrailEntryOut.model_validate(entry) for entry in entries], total=total)


@router.get("/head")
def get_trail_head(tx: Read, _: PlatformAdmin) -> TrailHead:
    """Keep this outside Stockade, and give it to `verification` later."""
    return service.head(tx)


@router.get("/verification")
def verify_trail(
    tx: Read,
    _: PlatformAdmin,
    sequence: Annotated[int | None, Query(ge=1)] = None,
    mac: Search = "",
) -> TrailVerification:
    if (sequence is None) != (not mac):
        raise Invalid("an exported head has both a `sequence` and a `mac`")
    return service.verify(tx, TrailHead(sequence=sequence, mac=mac) if sequence else None)
