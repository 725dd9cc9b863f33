"""What of one clause a layer refuses, and what of it is left."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from stockade.policy.analysis.clauses import Clause, find
from stockade.policy.analysis.layer import Layer
from stockade.policy.automata.budget import Budget
from stockade.policy.automata.expression import Word
from stockade.policy.automata.nodes import Node, union


@dataclass(frozen=True, slots=True)
class Region:
    """These bits on each word of `clause` that is also in all of `inside` and none of `outside`."""

    clause: Clause
    bits: int
    inside: tuple[Node, ...]
    outside: tuple[Node, ...]
    word: Word  # one of them
    denied_by: Clause | None = None  # None also where a layer has no rule that allows it


def _parts(bits: int, clauses: Iterable[Clause], budget: Budget) -> list[int]:
    """Split the bits so that each clause has all of a part or none of it."""
    parts = [bits] if bits else []
    for mask in dict.fromkeys(found.bits for found in clauses):
        budget.spend(len(parts))
        parts = [half for part in parts for half in (part & mask, part & ~mask) if half]
    return parts


def _nodes(clauses: Iterable[Clause], bits: int) -> list[Node]:
    return [found.language.node for found in clauses if found.bits & bits]


def _region(
    allow: Clause,
    bits: int,
    inside: Sequence[Node],
    outside: Sequence[Clause],
    budget: Budget,
    denied_by: Clause | None = None,
    also_outside: Sequence[Node] = (),
) -> Iterator[Region]:
    words = allow.language
    budget.spend(1 + len(outside))
    for found in outside:
        if found.bits & bits and (found.language is words or found.language.is_everything):
            return
    unwanted = [*_nodes(outside, bits), *also_outside]
    word = find(words.domain, [words.node, *inside], unwanted, budget)
    if word is not None:
        yield Region(allow, bits, tuple(inside), tuple(unwanted), word, denied_by)


def _covers(first: Clause, second: Clause) -> bool:
    return first.language is second.language and not second.bits & ~first.bits


def refused(
    allow: Clause,
    own_denies: Sequence[Clause],
    layer: Layer,
    budget: Budget,
    within: Clause | None = None,
) -> Iterator[Region]:
    """What the clause allows, after its own profile's denies, and the layer does not."""
    near = layer.index.near(allow)
    allows = [found for found in near if not found.deny]
    inside = [within.language.node] if within else []
    asked = allow.bits & within.bits if within else allow.bits
    for deny in near:
        if deny.deny and not any(_covers(own, deny) for own in own_denies):
            outside = [*own_denies, *(found for found in allows if found.level > deny.level)]
            for bits in _parts(asked & deny.bits, outside, budget):
                yield from _region(
                    allow, bits, [*inside, deny.language.node], outside, budget, deny
                )
    outside = [*own_denies, *allows]
    for bits in _parts(asked, outside, budget):
        yield from _region(allow, bits, inside, outside, budget)


def _ways_through(near: Sequence[Clause], bits: int) -> list[tuple[list[Node], list[Clause]]]:
    """For each level at which a layer allows: what it allows, and the denies that beat that."""
    here = [found for found in near if found.bits & bits]
    ways = []
    for level in sorted({found.level for found in here if not found.deny}):
        allows = [found for found in here if not found.deny and found.level == level]
        denies = [found for found in here if found.deny and found.level >= level]
        everything = any(found.language.is_everything for found in allows)
        ways.append(([] if everything else [union(tuple(_nodes(allows, bits)))], denies))
    return ways


def passed(
    allow: Clause,
    own_denies: Sequence[Clause],
    layers: Sequence[Layer],
    budget: Budget,
    asked: int = -1,
    within: Region | None = None,
) -> Iterator[Region]:
    """What the clause allows, after its own profile's denies, and all the layers allow too."""
    nearby = [layer.index.near(allow) for layer in layers]
    everyone = [*own_denies, *(found for near in nearby for found in near)]
    also_inside, also_outside = (within.inside, within.outside) if within else ((), ())
    for bits in _parts(allow.bits & asked, everyone, budget):
        for ways in product(*(_ways_through(near, bits) for near in nearby)):
            inside = [*also_inside, *(node for nodes, _ in ways for node in nodes)]
            outside = [*own_denies, *(deny for _, denies in ways for deny in denies)]
            yield from _region(allow, bits, inside, outside, budget, None, also_outside)


def overlaps(first: Clause, second: Clause, budget: Budget) -> bool:
    if not first.bits & second.bits:
        return False
    nodes = [first.language.node, second.language.node]
    return find(first.language.domain, nodes, [], budget) is not None
