"""Mount flags as a field: one symbol for each flag that is set, in the order of their bits."""

from collections.abc import Iterator
from itertools import product

from stockade.policy.analysis import shapes
from stockade.policy.apparmor.mount_syntax import PROPAGATION_FLAGS, flags_of
from stockade.policy.apparmor.rules import MountRule
from stockade.policy.apparmor.vocabulary import (
    MOUNT_FLAGS,
    MOUNT_RECURSIVE,
    MOUNT_SETS,
    PROPAGATION,
)
from stockade.policy.automata.expression import ANYTHING, Expression, Item, either
from stockade.policy.automata.nodes import Node, union

_REMOUNT, _BIND, _MOVE, _SILENT = (MOUNT_SETS[w] for w in ("remount", "bind", "move", "silent"))
_ALL = sum(1 << bit for bit, _, _ in MOUNT_FLAGS) | MOUNT_RECURSIVE
_COMMANDS = _REMOUNT | _BIND | _MOVE | PROPAGATION_FLAGS | MOUNT_RECURSIVE
# The flags that the kernel looks at in each kind of mount.
_OF_NEW = _ALL & ~_COMMANDS
_OF_REMOUNT = _OF_NEW | _REMOUNT | _BIND | MOUNT_RECURSIVE
_OF_BIND = _BIND | MOUNT_RECURSIVE
_OF_PROPAGATION = PROPAGATION_FLAGS | MOUNT_RECURSIVE | _SILENT
_WORDS = {bit: word for bit, word, _ in MOUNT_FLAGS} | {MOUNT_RECURSIVE.bit_length() - 1: "rec"}


def _flags(required: int, optional: int = 0) -> Expression:
    items: list[Item] = []
    for bit in range(32):
        flag = (bytes([bit + 1]),)
        if optional >> bit & 1:
            items += either((), flag)
        elif required >> bit & 1:
            items += flag
    return tuple(items)


def describe(field: bytes) -> str:
    words = [_WORDS[symbol - 1] for symbol in field]
    if "rec" in words and (recursive := {"bind", *PROPAGATION}.intersection(words)):
        words = [f"r{word}" if word in recursive else word for word in words if word != "rec"]
    return ",".join(words)


def requests() -> Node:
    """Every mount request, as mount point, source, file system type and flags."""
    empty, text, path, flags = shapes.empty, shapes.text, shapes.path, shapes.matching
    changes = [_flags(MOUNT_SETS[word], MOUNT_RECURSIVE | _SILENT) for word in PROPAGATION]
    kinds = (
        shapes.record(path, text, text, flags(_flags(0, _OF_NEW))),
        shapes.record(path, path, empty, flags(_flags(_BIND, MOUNT_RECURSIVE), _flags(_MOVE))),
        shapes.record(path, empty, empty, flags(_flags(_REMOUNT, _OF_REMOUNT & ~_REMOUNT))),
        shapes.record(path, empty, empty, flags(*changes)),
    )
    return union(kinds)


def _option_sets(rule: MountRule) -> Iterator[tuple[int, int]]:
    """The flags that must be set, and those that may be, for each pair of option lists."""
    remount = _REMOUNT if rule.operation == "remount" else 0
    if not rule.options and not rule.options_in:
        yield remount, (_OF_REMOUNT & ~_REMOUNT if remount else _ALL)
        return
    required = [flags_of(words)[0] for words in rule.options] or [0]
    optional = [sets | clears for sets, clears in map(flags_of, rule.options_in)] or [0]
    for must, may in product(required, optional):
        yield must | remount, may & ~remount


def encode(
    rule: MountRule, point: Expression, device: Expression, fstype: Expression
) -> Iterator[tuple[Expression, ...]]:
    """The requests that a rule covers. Each kind of mount ignores some of the rule's parts."""
    no_device, no_type = rule.device is None, not rule.fstypes
    for must, may in _option_sets(rule):
        # Without a flag that picks the kind, every kind that the rule's parts allow is covered.
        kinds = {
            _OF_REMOUNT: no_device and no_type and (not must or must & _REMOUNT),
            _OF_BIND: no_type and (not must or must & _BIND),
            _OF_PROPAGATION: (no_device or rule.point is None)
            and no_type
            and (not must or must & PROPAGATION_FLAGS),
            _MOVE: no_type and (not must or must & _MOVE),
            _OF_NEW: not must or (must | may) & _OF_NEW,
        }
        covered = [kind for kind, applies in kinds.items() if applies]
        for kind in covered[:1] if must else covered:
            flags = _flags(must & kind, may & kind)
            if kind == _OF_PROPAGATION:
                yield (device if rule.point is None else point), (), (), flags
            elif kind == _OF_REMOUNT:
                yield point, (), (), flags
            else:
                yield point, device, (fstype if kind == _OF_NEW else ()), flags


ANY_REQUEST = (ANYTHING,) * 4
