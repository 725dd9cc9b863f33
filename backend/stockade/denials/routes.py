import uuid

from fastapi import APIRouter

from stockade.accounts.web import Viewer
from stockade.core import paging
from stockade.core.schemas import Page
from stockade.core.web import Paged, Read
from stockade.denials import service
from stockade.denials.schemas import DenialOut

router = APIRouter(prefix="/denials", tags=["denials"])


@router.get("")
def list_denials(
    tx: Read,
    caller: Viewer,
    window: Paged,
    container_id: uuid.UUID | None = None,
    node_id: uuid.UUID | None = None,
) -> Page[DenialOut]:
    """Most recently received first."""
    found, total = paging.fetch(tx, service.search(tx, caller, container_id, node_id), window)
    return Page(items=[DenialOut.model_validate(each) for each in found], total=total)
