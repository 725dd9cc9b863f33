"""Questions about globs, charged to one budget, so that no number of rules makes a job endless.

Each raises OverBudget, and may be asked only inside `budgeted()`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from stockade.policy.apparmor import globs
from stockade.policy.automata.budget import Budget
from stockade.policy.automata.nodes import Node, compile_expression
from stockade.policy.automata.search import find_word

STEPS = 10_000_000
_STEPS_TO_ASK = 50
current_budget: ContextVar[Budget] = ContextVar("budget")


@contextmanager
def budgeted() -> Iterator[None]:
    """A fresh budget for a block or, as a decorator, for each call."""
    token = current_budget.set(Budget(STEPS))
    try:
        yield
    finally:
        current_budget.reset(token)


def overlap(first: str, second: str) -> bool:
    return _exists([_node(first), _node(second)], [])


def covers(wide: str, narrow: str) -> bool:
    return not _exists([_node(narrow)], [_node(wide)])


def matches(pattern: str, text: str) -> bool:
    current_budget.get().spend(_STEPS_TO_ASK + len(pattern))
    return globs.matches(pattern, text)


def is_named(name: str, pattern: str) -> bool:
    """A profile's name may itself be a glob, which `@{profile_name}` then repeats."""
    return pattern == name or matches(pattern, name)


def _node(pattern: str) -> Node:
    return compile_expression(globs.parse_glob(pattern))


def _exists(wanted: list[Node], unwanted: list[Node]) -> bool:
    budget = current_budget.get()
    budget.spend(_STEPS_TO_ASK)
    return find_word(wanted, unwanted, globs.NOT_NUL, budget) is not None
