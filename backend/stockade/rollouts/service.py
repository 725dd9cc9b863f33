import uuid
from collections import Counter
from collections.abc import Callable, Mapping

from sqlalchemy import select

from stockade.accounts import teams
from stockade.accounts.models import Role
from stockade.accounts.principal import Principal
from stockade.core.database import Transaction
from stockade.core.errors import NotFound
from stockade.core.paging import Window
from stockade.nodes import service as nodes
from stockade.nodes.models import Node
from stockade.nodes.schemas import NodeRef, Sync
from stockade.rollouts.models import Rollout, RolloutTarget
from stockade.rollouts.schemas import RolloutNode, RolloutOut

_ORDER = [Sync.refused, Sync.pending, Sync.applied]


def start(
    tx: Transaction,
    actor: str,
    team_id: uuid.UUID,
    generation: int,
    concerns: Callable[[Mapping[str, str]], bool],
) -> Rollout:
    """Nodes whose labels it does not concern stay at their generation, which means the same."""
    rollout = Rollout(generation=generation, team_id=team_id, actor=actor)
    tx.add(rollout)
    tx.flush()
    for node in nodes.active(tx):
        if concerns(node.labels):
            node.desired_generation = generation
            tx.add(RolloutTarget(rollout_id=rollout.id, node_id=node.id))
    tx.wake(nodes.TOPIC)
    return rollout


def progress(
    tx: Transaction, caller: Principal, rollout_id: uuid.UUID, window: Window
) -> RolloutOut:
    rollout = tx.get(Rollout, rollout_id)
    if rollout is None:
        raise NotFound("rollout")
    caller.require(rollout.team_id, Role.viewer, "rollout")
    query = select(Node).join(RolloutTarget).filter_by(rollout_id=rollout_id)
    targets = tx.scalars(
        query.where(nodes.visible(teams.scopes(tx, caller)), Node.revoked_at.is_(None))
    )
    states = [(nodes.sync_of(node, rollout.generation), node) for node in targets]
    states.sort(key=lambda pair: (_ORDER.index(pair[0]), pair[1].hostname, pair[1].id))
    counts = Counter(state for state, _ in states)
    return RolloutOut(
        id=rollout.id,
        created_at=rollout.created_at,
        actor=rollout.actor,
        generation=rollout.generation,
        applied=counts[Sync.applied],
        pending=counts[Sync.pending],
        refused=counts[Sync.refused],
        items=[
            RolloutNode(
                node=NodeRef.model_validate(node),
                connection=nodes.connection_of(node),
                state=state,
                error=node.error if state == Sync.refused else "",
            )
            for state, node in states[window.offset : window.offset + window.limit]
        ],
        total=len(states),
    )
