"""Regular expressions as plain data.

The symbols are the 256 bytes and a separator, which joins the fields of one access into a word.
A set of symbols is an integer with one bit for each.
"""

from collections.abc import Iterable
from typing import NamedTuple

SEPARATOR = 256
ANY_BYTE = (1 << 256) - 1
NEXT_FIELD = 1 << SEPARATOR


class Repeat(NamedTuple):
    """Any number of symbols out of a set."""

    symbols: int


class Choice(NamedTuple):
    arms: tuple["Expression", ...]


Item = bytes | int | Repeat | Choice  # literal text, one symbol out of a set, ...
Expression = tuple[Item, ...]
Word = tuple[int, ...]

ANYTHING: Expression = (Repeat(ANY_BYTE),)


def symbols(members: Iterable[int]) -> int:
    return sum(1 << member for member in set(members))


def either(*arms: Expression) -> Expression:
    return arms[0] if len(arms) == 1 else (Choice(arms),)


def fields(*parts: Expression) -> Expression:
    return tuple(item for part in parts for item in (NEXT_FIELD, *part))[1:]


def split_fields(word: Word) -> list[bytes]:
    parts = [bytearray()]
    for symbol in word:
        if symbol == SEPARATOR:
            parts.append(bytearray())
        else:
            parts[-1].append(symbol)
    return [bytes(part) for part in parts]


def one_of(words: Iterable[bytes]) -> Expression:
    """These words, with common starts joined, so that a search follows one branch at a time."""
    tails: dict[bytes, list[bytes]] = {}
    for word in dict.fromkeys(words):
        tails.setdefault(word[:1], []).append(word[1:])
    arms: list[Expression] = [
        (first + rests[0],) if len(rests) == 1 else (first, *one_of(rests))
        for first, rests in tails.items()
    ]
    return either(*arms)
