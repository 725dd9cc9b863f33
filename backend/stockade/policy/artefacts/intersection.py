"""The allow rules that say what both a container profile and a host profile allow.

Deny rules need no work: a deny of either layer holds in the merged profile as it stands. Where the
common part of two rules cannot be written, the container's rule is kept, and the check of the
finished text decides whether that was exact.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from stockade.policy.apparmor.rules import (
    CapabilityRule,
    NetworkRule,
    PtraceRule,
    RlimitRule,
    Rule,
    SignalRule,
    UnixRule,
)
from stockade.policy.apparmor.source import quoted
from stockade.policy.apparmor.vocabulary import PROTOCOLS
from stockade.policy.artefacts.kinds import is_blanket, leaves_profile
from stockade.policy.artefacts.model import Inexact, Note
from stockade.policy.artefacts.patterns import covers, overlap
from stockade.policy.artefacts.peers import is_own
from stockade.policy.memory import memory

_PAIRWISE = ("capability", "network", "signal", "ptrace")
_SIZES = {"k": 2**10, "m": 2**20, "g": 2**30}
_MICROSECONDS = {
    "u": 1,
    "mic": 1,
    "ms": 10**3,
    "mil": 10**3,
    "s": 10**6,
    "min": 60 * 10**6,
    "h": 3600 * 10**6,
    "d": 86_400 * 10**6,
    "w": 604_800 * 10**6,
}


def intersect(
    kind: str, container: Sequence[Rule], host: Sequence[Rule], notes: list[Note]
) -> Sequence[Rule]:
    """Both sequences hold only allow rules of one kind."""
    if not container:
        return container
    logged = [rule for rule in host if rule.audit]
    blankets = [rule for rule in host if is_blanket(rule)]
    if blankets and not logged:
        return container
    if any(map(is_blanket, container)) and not any(r.audit or leaves_profile(r) for r in container):
        return [*blankets, *logged] if blankets else host
    if kind in _PAIRWISE:
        return [common for rule in container for common in _narrowed(rule, tuple(host), notes)]
    if logged:
        raise Inexact(f"the host's {quoted(logged[0].source.text)} logs what it allows")
    return container


def _narrowed(rule: Rule, host: tuple[Rule, ...], notes: list[Note]) -> list[Rule]:
    whole, parts = _common_parts(rule, host)
    if not whole and rule.source.text:
        message = f"the host layer allows {'only part' if parts else 'none'} of this rule"
        notes.append(narrowing_note(rule, message))
    return [rule] * whole + [part.placed(source=rule.source) for part in parts]


def narrowing_note(rule: Rule, message: str) -> Note:
    help = "narrow the rule, or ask for the host profile to allow it"
    return Note("narrowed-by-host", "note", message, help, rule.source)


@memory.remembered(4096)
def _common_parts(rule: Rule, host: tuple[Rule, ...]) -> tuple[bool, tuple[Rule, ...]]:
    """Whether the host allows the whole rule, and the parts that are to be written besides."""
    parts = [
        replace(part, audit=rule.audit or other.audit)
        for other in host
        for part in _common(rule, other)
    ]
    if rule in parts or replace(rule, audit=True) in parts:
        return True, tuple(part for part in parts if part.audit and not rule.audit)
    return False, tuple(parts)


def _common(first: Rule, second: Rule) -> list[Rule]:
    if isinstance(first, CapabilityRule) and isinstance(second, CapabilityRule):
        names = _shared(first.names, second.names)
        return [] if names is None else [replace(first, names=names)]
    if isinstance(first, SignalRule) and isinstance(second, SignalRule):
        access, signals = (
            _shared(first.access, second.access),
            _shared(first.signals, second.signals),
        )
        if access is None or signals is None:
            return []
        peers = _common_peers(first.peer, second.peer)
        return [replace(first, access=access, signals=signals, peer=peer) for peer in peers]
    if isinstance(first, PtraceRule) and isinstance(second, PtraceRule):
        if (access := _shared(first.access, second.access)) is None:
            return []
        return [
            replace(first, access=access, peer=p) for p in _common_peers(first.peer, second.peer)
        ]
    assert isinstance(first, NetworkRule | UnixRule) and isinstance(second, NetworkRule | UnixRule)
    return _common_sockets(first, second)


def _shared(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...] | None:
    """An empty tuple stands for all, so None stands for none."""
    if not first or not second:
        return first or second
    return tuple(word for word in first if word in second) or None


def _common_peers(first: str | None, second: str | None) -> list[str | None]:
    if first is None or second is None:
        return [first or second]
    # A glob that matches the container's own profiles has had rules for those added beside it.
    if is_own(first) != is_own(second) or not overlap(first, second):
        return []
    if covers(second, first):
        return [first]
    if covers(first, second):
        return [second]
    raise Inexact(f"the peers {quoted(first)} and {quoted(second)} overlap only in part")


def _common_sockets(first: NetworkRule | UnixRule, second: NetworkRule | UnixRule) -> list[Rule]:
    found: list[Rule] = []
    for family, socket_type in _sockets(first):
        for other_family, other_type in _sockets(second):
            families, types = _shared(family, other_family), _shared(socket_type, other_type)
            if families is None or types is None:
                continue
            detailed = second if _is_detailed(second) and not _is_detailed(first) else first
            found.append(_on_sockets(detailed, families, types))
    return [first] if found == [_on_sockets(first, *pair) for pair in _sockets(first)] else found


def _sockets(rule: NetworkRule | UnixRule) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Pairs of at most one family and at most one type."""
    family = "unix" if isinstance(rule, UnixRule) else rule.family
    if rule.type not in PROTOCOLS:
        return [((family,) if family else (), (rule.type,) if rule.type else ())]
    families, socket_type = PROTOCOLS[rule.type]
    return [((each,), (socket_type,)) for each in families if family in (None, each)]


def _on_sockets(
    rule: NetworkRule | UnixRule, family: tuple[str, ...], socket_type: tuple[str, ...]
) -> Rule:
    if isinstance(rule, NetworkRule):
        rule = replace(rule, family=next(iter(family), None))
    return replace(rule, type=next(iter(socket_type), None))


def _is_detailed(rule: NetworkRule | UnixRule) -> bool:
    if isinstance(rule, NetworkRule):
        return rule.fine_grained
    return replace(rule, audit=False, type=None) != UnixRule()


def lowest_limits(layers: Iterable[Iterable[Rule]]) -> list[Rule]:
    """In one profile the last limit of a resource counts; in a stack the lowest does."""
    lowest: dict[str, RlimitRule] = {}
    for rules in layers:
        last = {
            r.resource.replace("nofile", "ofile"): r for r in rules if isinstance(r, RlimitRule)
        }
        for resource, rule in last.items():
            other = lowest.get(resource, rule)
            if resource == "nice" and other.value != rule.value:
                raise Inexact("two layers set different limits on `nice`")
            lowest[resource] = min(other, rule, key=_amount)
    return list(lowest.values())


def _amount(rule: RlimitRule) -> float:
    if not (written := re.fullmatch(r"(-?\d+) *(\w*)", rule.value.lower())):
        return float("inf")
    unit = written[2] or {"cpu": "s", "rttime": "us"}.get(rule.resource, "")
    units = _MICROSECONDS if rule.resource in ("cpu", "rttime") else _SIZES
    return int(written[1]) * next((units[start] for start in units if unit.startswith(start)), 1)
