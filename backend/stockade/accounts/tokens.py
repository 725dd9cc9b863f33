import uuid
from datetime import timedelta

from sqlalchemy import Select, select

from stockade.accounts.models import ApiToken, Role, User
from stockade.accounts.principal import Principal
from stockade.accounts.schemas import CreatedToken, NewToken, TokenOut
from stockade.core.clock import now
from stockade.core.database import Transaction
from stockade.core.errors import NotFound
from stockade.core.keys import digest, new_secret
from stockade.trail import service as trail


def visible(caller: Principal) -> Select[ApiToken]:
    """One's own, and every token of a team that one is an admin of."""
    administered = [team for team in caller.roles if caller.has(team, Role.admin)]
    mine = (ApiToken.user_id == caller.user_id) & ApiToken.team_id.in_(caller.roles)
    return (
        select(ApiToken)
        .where(mine | ApiToken.team_id.in_(administered))
        .order_by(ApiToken.created_at.desc())
    )


def create(tx: Transaction, caller: Principal, form: NewToken) -> CreatedToken:
    caller.require_browser()
    secret = f"stka_{new_secret()}"
    token = ApiToken(
        name=form.name,
        secret_digest=digest(secret),
        user=tx.get_one(User, caller.user_id),
        team_id=caller.team_for(form.team_id, form.role),
        role=form.role,
        expires_at=now() + timedelta(days=form.expires_in_days),
    )
    tx.add(token)
    tx.flush()
    trail.record(
        tx,
        caller.actor,
        "token.created",
        token.name,
        token.id,
        team_id=token.team_id,
        role=token.role,
    )
    return CreatedToken(token=TokenOut.model_validate(token), secret=secret)


def revoke(tx: Transaction, caller: Principal, token_id: uuid.UUID) -> None:
    token = tx.scalar(visible(caller).where(ApiToken.id == token_id))
    if token is None:
        raise NotFound("token")
    tx.delete(token)
    trail.record(tx, caller.actor, "token.revoked", token.name, token.id, team_id=token.team_id)
