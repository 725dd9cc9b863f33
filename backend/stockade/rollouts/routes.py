import uuid

from fastapi import APIRouter

from stockade.accounts.web import Viewer
from stockade.core.web import Paged, Read
from stockade.rollouts import service
from stockade.rollouts.schemas import RolloutOut

router = APIRouter(prefix="/rollouts", tags=["rollouts"])


@router.get("/{rollout_id}")
def get_rollout(tx: Read, caller: Viewer, window: Paged, rollout_id: uuid.UUID) -> RolloutOut:
    return service.progress(tx, caller, rollout_id, window)
