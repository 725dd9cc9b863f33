import uuid
from datetime import UTC, datetime

from google.protobuf.timestamp_pb2 import Timestamp
from sqlalchemy import Select, insert, select
from sqlalchemy.orm import contains_eager

from stockade.accounts import teams
from stockade.accounts.principal import Principal
from stockade.core.clock import now
from stockade.core.database import Transaction
from stockade.core.errors import Invalid
from stockade.core.tables import Json
from stockade.core.text import printable
from stockade.denials.models import Denial, Outcome, SpoolCursor
from stockade.nodes import containers, reports
from stockade.nodes import service as nodes
from stockade.nodes.models import Container, Node
from stockade.profiles.models import Layer
from stockade.wire.v1 import policy_pb2, state_pb2

MAX_BATCH = 1_000
_MAX_COUNTER = 2**63 - 1
_LAYERS = {policy_pb2.LAYER_HOST: Layer.host, policy_pb2.LAYER_CONTAINER: Layer.container}
_OUTCOMES = {"DENIED": Outcome.denied, "ALLOWED": Outcome.allowed, "AUDIT": Outcome.audit}


def store(tx: Transaction, node: Node, batch: state_pb2.DenialBatch) -> None:
    """A batch that was committed before changes nothing. The caller has locked the node."""
    if len(batch.denials) > MAX_BATCH or not 0 < batch.sequence <= _MAX_COUNTER:
        raise Invalid(f"a batch needs a sequence number and at most {MAX_BATCH:,} denials")
    spool_id = printable(batch.spool_id, 100)
    cursor = tx.get(SpoolCursor, (node.id, spool_id))
    if cursor and cursor.sequence >= batch.sequence:
        return
    tx.merge(SpoolCursor(node_id=node.id, spool_id=spool_id, sequence=batch.sequence))
    node.lost_denials = min(node.lost_denials + batch.lost, _MAX_COUNTER)
    # A container that the batch does not describe is still known by its id.
    named = {each.container_id: state_pb2.Container(id=each.container_id) for each in batch.denials}
    known = reports.known(tx, node, [*named.values(), *batch.containers])
    tx.flush()
    if batch.denials:
        rows = [_row(node, known.get(each.container_id), each) for each in batch.denials]
        tx.execute(insert(Denial).execution_options(render_nulls=True), rows)


def _row(node: Node, container: Container | None, denial: state_pb2.Denial) -> Json:
    fields = {
        printable(key, 100): printable(denial.fields[key]) for key in sorted(denial.fields)[:64]
    }
    socket = " ".join(fields[key] for key in ("family", "sock_type") if key in fields)
    return {
        "node_id": node.id,
        "container_id": container.id if container else None,
        "first_at": _time(denial.first_time),
        "last_at": _time(denial.last_time),
        "count": max(denial.count, 1),
        "result": _OUTCOMES.get(fields.get("apparmor", ""), Outcome.other),
        "operation": fields.get("operation", ""),
        "target": fields.get("name") or fields.get("capname") or socket or fields.get("peer", ""),
        "layer": _LAYERS.get(denial.layer),
        "artefact": printable(denial.artefact_sha256, 64),
        "fields": fields,
        "raw": printable(denial.raw, 20_000),
    }


def _time(stamp: Timestamp) -> datetime:
    try:
        return stamp.ToDatetime(UTC)
    except (ValueError, OverflowError):
        return now()


def search(
    tx: Transaction, caller: Principal, container_id: uuid.UUID | None, node_id: uuid.UUID | None
) -> Select[Denial]:
    # What names no container is shown only to teams that see the whole node.
    whole_nodes = nodes.visible(each for each in teams.scopes(tx, caller) if not each.namespaces)
    query = (
        select(Denial)
        .join(Denial.node)
        .outerjoin(Denial.container)
        .options(contains_eager(Denial.node), contains_eager(Denial.container))
        .where(whole_nodes | containers.visible(tx, caller))
    )
    query = query.where(Denial.container_id == container_id) if container_id else query
    query = query.where(Denial.node_id == node_id) if node_id else query
    return query.order_by(Denial.id.desc())
