import json
import uuid
from collections.abc import Collection
from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy import Select, select

from stockade.core.clock import now
from stockade.core.database import Transaction
from stockade.trail.models import TrailEntry
from stockade.trail.schemas import TrailHead, TrailVerification

SYSTEM = "(stockade)"  # no user name has brackets


def record(
    tx: Transaction,
    actor: str,
    action: str,
    subject: str,
    subject_id: uuid.UUID | None = None,
    *,
    team_id: uuid.UUID | None = None,
    **details: Any,
) -> None:
    entry = TrailEntry(
        actor=actor,
        action=action,
        team_id=team_id,
        subject=subject,
        subject_id=subject_id,
        details=to_jsonable_python(details),
    )
    # INVARIANT: the trail's lock is the last that a transaction takes, so it cannot deadlock.
    tx.before_commit.append(lambda: _append(tx, entry))


def _append(tx: Transaction, entry: TrailEntry) -> None:
    tx.lock("trail")
    previous = head(tx)
    entry.sequence = previous.sequence + 1
    entry.at = now()
    entry.mac = _mac(tx, entry, previous.mac)
    tx.add(entry)
    tx.flush()


def _mac(tx: Transaction, entry: TrailEntry, previous_mac: str) -> str:
    fields = [
        previous_mac,
        entry.sequence,
        entry.at.isoformat(),
        entry.actor,
        entry.action,
        entry.team_id,
        entry.subject,
        entry.subject_id,
        entry.details,
    ]
    return tx.keys.sign("trail", json.dumps(fields, sort_keys=True, default=str))


def head(tx: Transaction) -> TrailHead:
    last = tx.scalar(select(TrailEntry).order_by(TrailEntry.sequence.desc()).limit(1))
    return TrailHead.model_validate(last) if last else TrailHead(sequence=0, mac="")


def verify(tx: Transaction, exported: TrailHead | None) -> TrailVerification:
    count, previous_mac, problem = 0, "", None
    query = select(TrailEntry).order_by(TrailEntry.sequence).execution_options(yield_per=1000)
    for entry in tx.scalars(query):
        count += 1
        if entry.sequence != count:
            problem = f"entry {count} is missing"
        elif entry.mac != _mac(tx, entry, previous_mac):
            problem = f"entry {count} was altered"
        elif exported and exported.sequence == count and exported.mac != entry.mac:
            problem = f"entry {count} is not the one in the exported head"
        if problem:
            break
        previous_mac = entry.mac
    if not problem and count == 0:
        problem = "the trail is empty, though every install writes a first entry"
    if not problem and exported and exported.sequence > count:
        problem = f"the trail ends at entry {count}, but it once reached {exported.sequence}"
    return TrailVerification(
        intact=problem is None, entries=count, head_checked=exported is not None, problem=problem
    )


def search(
    team_ids: Collection[uuid.UUID] | None, actor: str, action: str, subject: str
) -> Select[TrailEntry]:
    query = select(TrailEntry).order_by(TrailEntry.sequence.desc())
    if team_ids is not None:
        query = query.where(TrailEntry.team_id.in_(team_ids))
    return query.where(
        TrailEntry.actor.icontains(actor, autoescape=True),
        TrailEntry.action.startswith(action, autoescape=True),
        TrailEntry.subject.icontains(subject, autoescape=True),
    )
