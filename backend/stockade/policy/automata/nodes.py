"""Nondeterministic automata without empty moves, built from the end so that they share tails.

A node stands for the language that may still follow. Equal tails of different patterns are the
same object, which keeps sets of nodes small and lets a search see at once that one pattern
covers what is left of another. Sharing is an optimisation only: the caches may forget.
"""

from collections.abc import Iterable

from stockade.policy.automata.budget import OverBudget
from stockade.policy.automata.expression import Choice, Expression, Repeat
from stockade.policy.memory import memory

_MAX_MOVES = 4_096  # from one node; a run of optional parts would otherwise grow quadratically


class Node:
    __slots__ = ("accepting", "loop", "moves")

    def __init__(self, moves: tuple[tuple[int, "Node"], ...], accepting: bool) -> None:
        self.moves = moves  # (set of symbols, next node)
        self.accepting = accepting
        self.loop = 0  # the node accepts every word made of these symbols, if there are any


END = Node((), accepting=True)


@memory.remembered(200_000)
def _step(symbols: int, then: Node) -> Node:
    memory.used += 2
    return Node(((symbols, then),), accepting=False)


@memory.remembered(20_000)
def _repeat(symbols: int, then: Node) -> Node:
    if len(then.moves) >= _MAX_MOVES:
        raise OverBudget
    memory.used += 2 + len(then.moves) // 8
    node = Node((), then.accepting)
    node.moves = ((symbols, node), *then.moves)
    node.loop = symbols if then.accepting else 0
    return node


@memory.remembered(20_000)
def union(nodes: tuple[Node, ...]) -> Node:
    if len(nodes) == 1:
        return nodes[0]
    moves = tuple(dict.fromkeys(move for node in nodes for move in node.moves))
    memory.used += 2 + len(moves) // 8
    joined = Node(moves, any(node.accepting for node in nodes))
    joined.loop = max((node.loop for node in nodes), default=0)
    return joined


_SINGLE = [1 << symbol for symbol in range(256)]


def prepend(expression: Expression, node: Node) -> Node:
    for item in reversed(expression):
        if isinstance(item, bytes):
            for byte in reversed(item):
                node = _step(_SINGLE[byte], node)
        elif isinstance(item, Repeat):
            node = _repeat(item.symbols, node)
        elif isinstance(item, Choice):
            node = union(tuple(prepend(arm, node) for arm in item.arms))
            if len(node.moves) > _MAX_MOVES:
                raise OverBudget
        else:
            node = _step(item, node)
    return node


@memory.remembered(16_384)
def compile_expression(expression: Expression) -> Node:
    return prepend(expression, END)


def advance(nodes: Iterable[Node], symbol: int) -> set[Node]:
    bit = 1 << symbol
    return {then for node in nodes for symbols, then in node.moves if symbols & bit}


def accepts(start: Node, word: Iterable[int]) -> bool:
    nodes = {start}
    for symbol in word:
        if not (nodes := advance(nodes, symbol)):
            return False
    return any(node.accepting for node in nodes)
