"""Whether one profile allows exactly what several others allow together."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from stockade.policy.analysis.clauses import Clause
from stockade.policy.analysis.comparison import Region, passed, refused
from stockade.policy.analysis.layer import Layer
from stockade.policy.analysis.witnesses import Witness, witness
from stockade.policy.apparmor.policy import Profile
from stockade.policy.apparmor.rules import Rule
from stockade.policy.automata.budget import Budget

STEPS = 20_000_000


@dataclass(frozen=True, slots=True)
class Difference:
    kind: str
    extra: bool  # only the merged profile allows it; otherwise only the layers do
    rule: Rule  # one that allows it
    witness: Witness


def _allows(layer: Layer, classes: Collection[str]) -> Iterator[tuple[Rule, Clause]]:
    for rules, clauses in layer.allow_statements():
        yield from ((rules[0], c) for c in clauses if c.language.domain.kind in classes)


def _lost(
    allow: Clause, first: Layer, others: Sequence[Layer], merged: Layer, budget: Budget
) -> Iterator[Region]:
    """What the first layer allows by this clause, the others allow, and the merged one does not."""
    for gap in refused(allow, first.denies_of(allow, budget), merged, budget):
        yield from passed(allow, (), others, budget, gap.bits, gap)


def differences(
    merged: Profile,
    layers: Sequence[Profile],
    classes: Collection[str] = ("file", "capability", "network"),
    budget: Budget | None = None,
) -> list[Difference]:
    """Empty if `merged` means the intersection of the layers. Raises OverBudget."""
    budget = budget or Budget(STEPS)
    result = Layer(merged)
    parts = [Layer(profile) for profile in layers]
    found = []
    for rule, allow in _allows(result, classes):
        denies = result.denies_of(allow, budget)
        if extra := [region for part in parts for region in refused(allow, denies, part, budget)]:
            found.append(Difference(allow.language.domain.kind, True, rule, witness(extra, budget)))
    # Any layer would do. The longest has the narrowest rules, which are the cheapest to follow.
    first, *others = sorted(parts, key=lambda part: -len(part.rules))
    for rule, allow in _allows(first, classes):
        if lost := list(_lost(allow, first, others, result, budget)):
            found.append(Difference(allow.language.domain.kind, False, rule, witness(lost, budget)))
    return found
