"""The form in which every rule is analysed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from stockade.policy.analysis.domains import Domain
from stockade.policy.automata.affixes import affixes
from stockade.policy.automata.budget import Budget, OverBudget
from stockade.policy.automata.expression import Expression, Word, fields
from stockade.policy.automata.nodes import Node, compile_expression
from stockade.policy.automata.search import find_word
from stockade.policy.memory import memory


class Language:
    """The words that a rule names in one domain. Its automaton is built only if it is needed."""

    def __init__(self, domain: Domain, parts: tuple[Expression, ...]) -> None:
        self.domain = domain
        self.parts = parts
        self.prefixes = affixes(parts[0]) if parts else (b"",)

    @cached_property
    def suffixes(self) -> tuple[bytes, ...]:
        return affixes(self.parts[0], backwards=True) if self.parts else (b"",)

    @cached_property
    def node(self) -> Node:
        return compile_expression(fields(*self.parts))

    @cached_property
    def is_everything(self) -> bool:
        """False may also mean that it is not plainly so."""
        if min(map(len, self.prefixes)) > 1:
            return False
        try:
            return find(self.domain, [], [self.node], Budget(20_000)) is None
        except OverBudget:
            return False


@dataclass(frozen=True, slots=True, eq=False)
class Clause:
    """Allows or denies some permissions on some words. A deny beats allows up to its own level."""

    language: Language
    bits: int
    deny: bool
    level: int
    # Set where a rule names no path, peer or family in particular; None if its path must say.
    sweeping: bool | None = None


# Equal clauses are one object while they are remembered, so that answers about them can be too.
language = memory.remembered(20_000)(Language)
clause = memory.remembered(30_000)(Clause)


def find(
    domain: Domain, wanted: Sequence[Node], unwanted: Sequence[Node], budget: Budget
) -> Word | None:
    """A word that the kernel can ask about, in all of `wanted` and none of `unwanted`."""
    budget.spend(10)
    # Most pairs of patterns have no word in common, and that is quicker to see on its own.
    if unwanted and len(wanted) > 1 and find(domain, wanted[:2], (), budget) is None:
        return None
    return find_word([*wanted, domain.shape], unwanted, domain.alphabet, budget)
