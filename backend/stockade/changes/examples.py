"""One step from an example profile to its conflict report."""

from itertools import count

from sqlalchemy import select

from stockade.accounts.models import Role
from stockade.accounts.principal import Principal
from stockade.bindings.models import BindingVersion
from stockade.bindings.selectors import Selector
from stockade.changes import service
from stockade.changes.models import Change
from stockade.changes.schemas import NewChange, Proposal, ProposedBinding
from stockade.core.database import Transaction
from stockade.core.errors import NotFound
from stockade.policy import builtin
from stockade.profiles import service as profiles
from stockade.profiles.models import Layer
from stockade.profiles.schemas import NewProfile


def propose(tx: Transaction, caller: Principal, example_name: str) -> Change:
    example = next((each for each in builtin.examples() if each.name == example_name), None)
    if example is None:
        raise NotFound("example")
    team_id = caller.team_for(None, Role.author)
    bound = set(tx.scalars(select(BindingVersion.name).filter_by(team_id=team_id, until=None)))
    names = (example.name if number == 1 else f"{example.name}-{number}" for number in count(1))
    name = next(
        each for each in names if each not in bound and not profiles.named(tx, team_id, each)
    )
    form = NewProfile(
        name=name, layer=Layer(example.layer), text=example.text, description=example.description
    )
    revision = profiles.head(tx, profiles.create(tx, caller, team_id, form, "From the example"))
    # Only a container of this very name, so that trying it out can break nothing.
    binding = ProposedBinding(name=name, revision_id=revision.id, selector=Selector(names=[name]))
    change = NewChange(
        title=f"Example: {example.title}",
        description=example.description,
        proposal=Proposal(bindings=[binding]),
    )
    return service.propose(tx, caller, change)
