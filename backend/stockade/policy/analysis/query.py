"""What may be done with one path, and which rules say so."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Literal

from stockade.policy.analysis import domains
from stockade.policy.analysis.clauses import Clause, clause, language
from stockade.policy.analysis.comparison import passed
from stockade.policy.analysis.layer import Layer
from stockade.policy.analysis.results import MatchingRule, PathAnswer
from stockade.policy.apparmor.globs import encode
from stockade.policy.automata.budget import Budget
from stockade.policy.automata.expression import ANYTHING
from stockade.policy.automata.nodes import accepts


def _matching(asked: Clause, path: bytes, layer: Layer, budget: Budget) -> Iterator[Clause]:
    for found in layer.index.near(asked, budget):
        budget.spend(len(path))
        if accepts(language(domains.FILE, found.language.parts[:1]).node, path):
            yield found


def _allowed_bits(matching: Sequence[Clause]) -> int:
    bits = 0
    for found in sorted(matching, key=lambda found: found.level):
        bits = bits & ~found.bits if found.deny else bits | found.bits
    return bits


@cache
def _letters(allowed: int, linkable: int, owner: bool) -> str:
    return "".join(
        letter
        for letter in "rwalkmx"
        if allowed & domains.FILE.bits(letter, [owner])
        or linkable & domains.LINK.bits(letter, [owner])
    )


def answer(path: str, layers: Sequence[Layer], budget: Budget) -> PathAnswer:
    """The first layer is the container's. `l` means that some link target is allowed."""
    name = encode(path)
    access = clause(language(domains.FILE, ((name,),)), domains.FILE.bits(), False, 0)
    link = clause(language(domains.LINK, ((name,), ANYTHING)), domains.LINK.bits(), False, 0)
    allowed, linkable = access.bits, 0
    rules: dict[MatchingRule, None] = {}
    for layer in layers:
        matching = list(_matching(access, name, layer, budget))
        allowed &= _allowed_bits(matching)
        for found in (*matching, *_matching(link, name, layer, budget)):
            for rule in layer.rules_of(found):
                at = rule.source
                place = (at.file, at.line, at.column, at.end_line, at.end_column, at.text)
                side: Literal["container", "host"] = "container" if layer is layers[0] else "host"
                rules[MatchingRule(*place, "deny" if rule.deny else "allow", side)] = None
    for region in passed(link, (), layers, budget) if layers[0].index.near(link, budget) else ():
        linkable |= region.bits

    owner, other = (_letters(allowed, linkable, owns) for owns in (True, False))
    return PathAnswer(owner=owner, other=other, rules=tuple(rules))


def is_canonical(path: str) -> bool:
    return accepts(domains.FILE.shape, encode(path))
