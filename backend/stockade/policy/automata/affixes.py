"""Literal starts and ends of a language, which rule out most overlaps without any automaton."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from stockade.policy.automata.expression import Choice, Expression, Repeat

_MAX_AFFIXES = 32
_MAX_LENGTH = 48
_WHOLE = b"\xff\0"  # appended to an affix that is the whole word, so that it starts no other

Value = TypeVar("Value")


def _extend(
    expression: Expression, growing: set[bytes], done: set[bytes], backwards: bool
) -> set[bytes]:
    for item in reversed(expression) if backwards else expression:
        if not growing:
            break
        if isinstance(item, bytes):
            text = item[::-1] if backwards else item
            growing = {affix + text for affix in growing}
        elif isinstance(item, Choice) and len(item.arms) * len(growing) + len(done) <= _MAX_AFFIXES:
            growing = {a for arm in item.arms for a in _extend(arm, growing, done, backwards)}
        elif isinstance(item, Repeat | Choice) or item.bit_count() > 2 or len(growing) > 8:
            done |= growing
            return set()
        else:
            members = {(item & -item).bit_length() - 1, item.bit_length() - 1}
            growing = {affix + bytes([member]) for affix in growing for member in members}
    return growing


def affixes(expression: Expression, backwards: bool = False) -> tuple[bytes, ...]:
    """Every word of a one-field expression starts with one of these (or, reversed, ends)."""
    done: set[bytes] = set()
    whole = _extend(expression, {b""}, done, backwards)
    return tuple(sorted({a[:_MAX_LENGTH] for a in (*done, *(word + _WHOLE for word in whole))}))


def compatible(first: tuple[bytes, ...], second: tuple[bytes, ...]) -> bool:
    for affix in first:
        if affix.startswith(second):
            return True
    return any(affix.startswith(first) for affix in second)


class PrefixIndex(Generic[Value]):
    def __init__(self, entries: Iterable[tuple[tuple[bytes, ...], Value]]) -> None:
        self._values: dict[bytes, list[Value]] = {}
        for prefixes, value in entries:
            for prefix in prefixes:
                self._values.setdefault(prefix, []).append(value)
        self._sorted = sorted(self._values)
        self._lengths = sorted({len(prefix) for prefix in self._values})

    def compatible_with(self, prefixes: tuple[bytes, ...]) -> Iterator[Value]:
        """The values whose words may start the same way. One can come more than once."""
        for prefix in prefixes:
            for length in self._lengths:
                if length >= len(prefix):
                    break
                yield from self._values.get(prefix[:length], ())
            position = bisect_left(self._sorted, prefix)
            while position < len(self._sorted) and self._sorted[position].startswith(prefix):
                yield from self._values[self._sorted[position]]
                position += 1
