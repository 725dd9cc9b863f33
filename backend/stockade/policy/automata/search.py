"""The one question that all analysis asks: is there a word in these languages and not in those?

The wanted languages are walked as a product of their nodes. The unwanted ones are followed all
at once, as a set of nodes. A state is dropped when the same wanted nodes were already reached
with a subset of its unwanted ones, since that state can do all that this one can.
"""

import string
from collections import deque
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from stockade.policy.automata.budget import Budget, OverBudget
from stockade.policy.automata.expression import SEPARATOR, Word
from stockade.policy.automata.nodes import Node
from stockade.policy.memory import memory

MAX_STEPS = 1_000_000  # in one search
_MAX_PAIRS = 20_000  # of moves that are matched against each other in one state

_READABLE = (string.ascii_lowercase + string.digits + string.ascii_uppercase + "_-./").encode()
_PREFERENCE = tuple(dict.fromkeys((SEPARATOR, *_READABLE, *range(33, 127), *range(1, 256), 0)))
_RANK = {symbol: rank for rank, symbol in enumerate(_PREFERENCE)}

_Nodes = frozenset[Node]
_Moves = list[tuple[int, tuple[Node, ...]]]
_Trail: TypeAlias = "tuple[int, _Trail] | None"  # the word so far, last symbol first


@memory.remembered(4_096)
def most_readable(symbols: int) -> int:
    return next(symbol for symbol in _PREFERENCE if symbols >> symbol & 1)


def _successors(unwanted: _Nodes, symbols: int) -> list[tuple[int, _Nodes]]:
    """One symbol for each distinct set that `unwanted` can move to, smallest sets first."""
    if not unwanted:
        return [(most_readable(symbols), unwanted)]
    if not symbols & (symbols - 1):
        reached = [then for node in unwanted for on, then in node.moves if on & symbols]
        return [(symbols.bit_length() - 1, frozenset(reached))]
    by_symbols: dict[int, list[Node]] = {}
    for node in unwanted:
        for on, then in node.moves:
            if on & symbols:
                by_symbols.setdefault(on & symbols, []).append(then)
    always = by_symbols.pop(symbols, [])
    untouched = symbols
    for on in by_symbols:
        untouched &= ~on
    if untouched:
        return [(most_readable(untouched), frozenset(always))]  # a subset of all the others
    blocks = [(symbols, always)]
    for on, reached in by_symbols.items():
        inside = [(block & on, nodes + reached) for block, nodes in blocks if block & on]
        blocks = inside + [(block & ~on, nodes) for block, nodes in blocks if block & ~on]
    found = [(most_readable(block), frozenset(nodes)) for block, nodes in blocks]
    return sorted(found, key=lambda move: (len(move[1]), _RANK[move[0]]))


# Large sets come up again and again near the start of a path, whichever rule is asked about.
@memory.remembered(8_192)
def _remembered_successors(unwanted: _Nodes, symbols: int) -> list[tuple[int, _Nodes]]:
    found = _successors(unwanted, symbols)
    memory.used += sum(len(nodes) for _, nodes in found) // 2
    return found


def _joint_moves(wanted: tuple[Node, ...]) -> tuple[_Moves, int]:
    """The moves that all the nodes can make together, and the work of finding them."""
    if not wanted:
        return [(-1, ())], 0
    own = wanted[0].moves
    rest, _ = _remembered_moves(wanted[1:])
    work = len(own) * len(rest) // 4
    if work > _MAX_PAIRS:
        raise OverBudget
    return [
        (on & also, (then, *nodes)) for on, then in own for also, nodes in rest if on & also
    ], work


# The languages named last are the same in many searches.
@memory.remembered(16_384)
def _remembered_moves(wanted: tuple[Node, ...]) -> tuple[_Moves, int]:
    found = _joint_moves(wanted)
    memory.used += 2 * len(found[0])
    return found


def _word(trail: _Trail) -> Word:
    symbols = []
    while trail:
        symbol, trail = trail
        symbols.append(symbol)
    return tuple(reversed(symbols))


def _search(start: tuple[Node, ...], others: _Nodes, alphabet: int, budget: Budget) -> Word | None:
    seen: dict[tuple[Node, ...], list[_Nodes]] = {start: [others]}
    queue: deque[tuple[tuple[Node, ...], _Nodes, _Trail]] = deque([(start, others, None)])
    while queue:
        wanted, unwanted, trail = queue.popleft()
        if not unwanted.isdisjoint(wanted):
            continue
        refused = False
        weight = 10 + len(seen) // 256  # a large search is slower for each state, too
        for node in unwanted:
            weight += len(node.moves)
            if node.accepting:
                refused = True
                if node.loop & alphabet == alphabet:
                    break  # and so is every longer word
        else:
            if not refused and all(node.accepting for node in wanted):
                return _word(trail)
            successors = _remembered_successors if len(unwanted) > 12 else _successors
            moves, work = _joint_moves(wanted)
            budget.spend(work)
            for symbols, following in moves:
                earlier = seen.setdefault(following, [])
                options = successors(unwanted, symbols)
                budget.spend((weight + len(earlier)) * len(options))
                for symbol, reached in options:
                    for smaller in earlier:
                        if smaller <= reached:
                            break
                    else:
                        earlier.append(reached)
                        queue.append((following, reached, (symbol, trail)))
    return None


@memory.remembered(50_000)
def _remembered(
    wanted: tuple[Node, ...], unwanted: _Nodes, alphabet: int
) -> tuple[Word | None, int]:
    memory.used += 1 + len(unwanted) // 2
    budget = Budget(MAX_STEPS)
    try:
        return _search(wanted, unwanted, alphabet, budget), MAX_STEPS - budget.left
    except OverBudget:
        return None, MAX_STEPS + 1


def find_word(
    wanted: Sequence[Node], unwanted: Iterable[Node], alphabet: int, budget: Budget
) -> Word | None:
    """A shortest word that all of `wanted` accept and none of `unwanted`. Raises OverBudget.

    `alphabet` holds every symbol that the last field of a wanted word can have. A remembered
    answer is charged like a new one, so that a warm cache does not change what is decided.
    """
    others = frozenset(unwanted)
    budget.spend(1 + len(others))
    word, steps = _remembered(tuple(wanted), others, alphabet)
    budget.spend(steps)
    if steps > MAX_STEPS:
        raise OverBudget
    return word
