"""Questions about two globs, over any text. Both raise OverBudget."""

from stockade.policy.apparmor.globs import NOT_NUL, parse_glob
from stockade.policy.automata.budget import Budget
from stockade.policy.automata.nodes import Node, compile_expression
from stockade.policy.automata.search import MAX_STEPS, find_word


def _node(pattern: str) -> Node:
    return compile_expression(parse_glob(pattern))


def overlap(first: str, second: str) -> str | None:
    """A text that both match."""
    word = find_word([_node(first), _node(second)], [], NOT_NUL, Budget(MAX_STEPS))
    return None if word is None else bytes(word).decode(errors="backslashreplace")


def covers(wide: str, narrow: str) -> bool:
    return find_word([_node(narrow)], [_node(wide)], NOT_NUL, Budget(MAX_STEPS)) is None
