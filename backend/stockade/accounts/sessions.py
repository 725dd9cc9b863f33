"""Turns a cookie or an API token into a principal, from the database on every request."""

import uuid
from datetime import timedelta

from sqlalchemy import delete, select

from stockade.accounts.models import ApiToken, BrowserSession, Membership, Role, Team, User
from stockade.accounts.principal import Principal
from stockade.core.clock import now
from stockade.core.database import Transaction
from stockade.core.keys import Keys, digest, new_secret
from stockade.trail import service as trail

LIFETIME = timedelta(hours=12)


def start(tx: Transaction, user_id: uuid.UUID, address: str) -> str:
    secret = new_secret()
    username = tx.get_one(User, user_id).username
    tx.execute(delete(BrowserSession).where(BrowserSession.expires_at < now()))
    tx.add(
        BrowserSession(secret_digest=digest(secret), user_id=user_id, expires_at=now() + LIFETIME)
    )
    trail.record(tx, username, "session.started", username, address=address)
    return secret


def end(tx: Transaction, secret: str) -> None:
    tx.execute(delete(BrowserSession).filter_by(secret_digest=digest(secret)))


def end_all(tx: Transaction, user_id: uuid.UUID, keep: str = "") -> None:
    others = BrowserSession.secret_digest != digest(keep)
    tx.execute(delete(BrowserSession).filter_by(user_id=user_id).where(others))


def csrf_token(keys: Keys, secret: str) -> str:
    return keys.sign("csrf", secret)


def from_cookie(tx: Transaction, secret: str) -> Principal | None:
    user = tx.scalar(
        select(User)
        .join(BrowserSession)
        .where(BrowserSession.secret_digest == digest(secret), BrowserSession.expires_at > now())
    )
    return principal_of(tx, user) if user and not user.disabled else None


def from_token(tx: Transaction, secret: str) -> Principal | None:
    token = tx.scalar(select(ApiToken).filter_by(secret_digest=digest(secret)))
    if token is None or token.expires_at <= now() or token.user.disabled:
        return None
    owner = principal_of(tx, token.user)
    if token.team_id not in owner.roles:
        return None
    role = min(token.role, owner.roles[token.team_id], key=lambda role: role.rank)
    return Principal(
        owner.user_id, owner.username, {token.team_id: role}, owner.platform_team_id, token.name
    )


def principal_of(tx: Transaction, user: User) -> Principal:
    mine = (Membership.team_id == Team.id) & (Membership.user_id == user.id)
    rows = tx.execute(
        select(Team.id, Team.is_platform, Membership.role)
        .outerjoin(Membership, mine)
        .order_by(Team.created_at)
    ).all()
    platform = next(team_id for team_id, is_platform, _ in rows if is_platform)
    roles = {team_id: role for team_id, _, role in rows if role}
    if roles.get(platform) == Role.admin:  # they could add themselves to any team
        roles = {team_id: Role.admin for team_id, _, _ in rows}
    return Principal(user.id, user.username, roles, platform)
