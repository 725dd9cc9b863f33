import uuid
from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import Select, select

from stockade.accounts.models import Role
from stockade.accounts.principal import Principal
from stockade.changes import service
from stockade.changes.models import Change, CombinationPart, EventKind, Waiver, WaiverScope
from stockade.changes.schemas import NewWaiver
from stockade.core.clock import now
from stockade.core.database import Transaction
from stockade.core.errors import Conflict, NotFound
from stockade.profiles.models import Profile
from stockade.rollouts.models import Rollout

Covered = dict[tuple[uuid.UUID | None, str], Waiver]


def _valid() -> Select[Waiver]:
    return select(Waiver).where(Waiver.expires_at > now())


def of_profiles(team_ids: Collection[uuid.UUID], profile_id: uuid.UUID | None) -> Select[Waiver]:
    """Those that will also cover later changes."""
    query = _valid().where(Waiver.scope == WaiverScope.profile)
    query = query.where(Waiver.profile_id == profile_id) if profile_id else query
    return query.join(Profile).where(Profile.team_id.in_(team_ids)).order_by(Waiver.expires_at)


def covering(tx: Transaction, change: Change) -> Covered:
    """By profile and fingerprint. Once rolled out, those that held at that time."""
    moment = tx.get_one(Rollout, change.rollout_id).created_at if change.rollout_id else now()
    query = select(Waiver).where(Waiver.created_at <= moment, Waiver.expires_at > moment)
    applies = (Waiver.change_id == change.id) | (Waiver.scope == WaiverScope.profile)
    found = tx.scalars(query.where(applies).order_by(Waiver.created_at))
    return {(each.profile_id, each.fingerprint): each for each in found}


def add(tx: Transaction, caller: Principal, change_id: uuid.UUID, form: NewWaiver) -> Change:
    change = service.get_to_edit(tx, caller, change_id)
    part = tx.get(CombinationPart, form.combination_id)
    if part is None or part.report_id != change.report_id:
        raise Conflict("the report has been replaced; reload the change", code="stale_report")
    if form.fingerprint not in part.blocked_fingerprints:
        raise NotFound("blocked finding in this report")
    profile = tx.get_one(Profile, part.container_profile_id)
    if form.scope == WaiverScope.profile:
        caller.require(profile.team_id, Role.approver, "profile")
    rule = next(
        one["rule"]["text"]
        for one in part.result["findings"]
        if one["fingerprint"] == form.fingerprint
    )
    waiver = Waiver(
        profile_id=profile.id,
        fingerprint=form.fingerprint,
        rule=rule,
        scope=form.scope,
        change_id=change.id,
        reason=form.reason,
        author=caller.username,
        expires_at=now() + timedelta(days=form.expires_in_days),
    )
    tx.add(waiver)
    body = f"`{rule}` in {profile.name}: {form.reason}"
    service.log(
        tx, change, caller, EventKind.waived, body, scope=form.scope, expires_at=waiver.expires_at
    )
    service.void_approval(tx, change, "a finding was waived after the approval")
    return change


def withdraw(tx: Transaction, caller: Principal, waiver_id: uuid.UUID) -> None:
    waiver = tx.scalar(_valid().filter_by(id=waiver_id))
    if waiver is None:
        raise NotFound("waiver")
    change = tx.get_one(Change, waiver.change_id, with_for_update={"key_share": True})
    lasting = waiver.scope == WaiverScope.profile
    team_id = tx.get_one(Profile, waiver.profile_id).team_id if lasting else change.team_id
    caller.require(team_id, Role.author, "waiver")
    waiver.expires_at = now()
    service.log(tx, change, caller, EventKind.waiver_withdrawn, f"`{waiver.rule}`")
    service.void_approval(tx, change, "a waiver was withdrawn")
