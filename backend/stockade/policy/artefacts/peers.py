"""Rules that name other processes by their profile, rewritten for the names on a node."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from stockade.policy.apparmor.globs import is_literal, matches
from stockade.policy.apparmor.rules import (
    DbusRule,
    IoUringRule,
    MqueueRule,
    PtraceRule,
    Rule,
    SignalRule,
    UnixRule,
)
from stockade.policy.artefacts.layers import is_named
from stockade.policy.artefacts.model import ID_PLACEHOLDER, PEER_PLACEHOLDER

# Unconfined programs of the node, and the profiles that distributions ship for runtimes.
RUNTIME_LABELS = ("unconfined", "runc", "crun")
RUNTIME_SIGNALS = tuple(SignalRule(access=("receive",), peer=label) for label in RUNTIME_LABELS)
STOP_SIGNALS = ("term", "kill")

# From a pattern as written to the patterns that mean the same on a node.
PeerMap = Callable[[str], list[str]]

_FIELDS: Mapping[type[Rule], tuple[str, ...]] = {
    SignalRule: ("peer",),
    PtraceRule: ("peer",),
    UnixRule: ("peer_label",),
    DbusRule: ("peer_label",),
    MqueueRule: ("label",),
    IoUringRule: ("label",),
}


def container_peers(labels: Mapping[str, str]) -> PeerMap:
    """A container's pattern means each of its own profiles that it matches."""

    def translate(pattern: str) -> list[str]:
        own = [
            new for old, new in labels.items() if is_named(old, pattern) or matches(pattern, new)
        ]
        return own + _foreign(pattern, labels)

    return translate


def host_peers(labels: Mapping[str, str], whole_container: str) -> PeerMap:
    """A host's pattern that matches the host means every process of the same container."""

    def translate(pattern: str) -> list[str]:
        own = any(is_named(old, pattern) or matches(pattern, new) for old, new in labels.items())
        return [whole_container] * own + _foreign(pattern, labels)

    return translate


def _foreign(pattern: str, labels: Mapping[str, str]) -> list[str]:
    """Declaring the name `docker-default` must not reach the node's profile of that name."""
    if pattern == "unconfined":
        return [pattern]
    only_own = pattern in labels or (
        is_literal(pattern) and any(matches(pattern, name) for name in labels)
    )
    return [] if only_own else [pattern]


def with_peers(rule: Rule, translate: PeerMap) -> list[Rule]:
    fields = [field for field in _FIELDS.get(type(rule), ()) if getattr(rule, field) is not None]
    if not fields:
        return [rule]
    choices = [translate(getattr(rule, field)) for field in fields]
    if isinstance(rule, SignalRule | PtraceRule):
        # Only these stay inside a pid namespace, where any id can only be the container's own.
        choices = [[any_id(pattern) for pattern in choices[0]]]
    changes: Iterable[dict[str, Any]] = (
        dict(zip(fields, chosen, strict=True)) for chosen in product(*choices)
    )
    return [replace(rule, **change) for change in changes]


def any_id(pattern: str) -> str:
    return pattern.replace(ID_PLACEHOLDER, PEER_PLACEHOLDER)


def is_own(pattern: str) -> bool:
    return PEER_PLACEHOLDER in pattern


def covers_signal(rule: Rule, sender: str, signal: str) -> bool:
    """Whether the rule speaks of receiving this signal from a process with this label."""
    return (
        isinstance(rule, SignalRule)
        and (not rule.access or "receive" in rule.access)
        and (not rule.signals or signal in rule.signals)
        and (rule.peer is None or matches(rule.peer, sender))
    )


def stops_runtime(rule: Rule) -> bool:
    return rule.deny and any(
        covers_signal(rule, label, signal) for label in RUNTIME_LABELS for signal in STOP_SIGNALS
    )


def sparing_runtime(rule: SignalRule, whole_container: str) -> list[Rule]:
    """A deny rule without its part about signals that arrive from outside the container."""
    sending = [replace(rule, access=("send",))] if not rule.access or "send" in rule.access else []
    inside = replace(rule, access=("receive",), peer=any_id(whole_container))
    return [*sending, inside] if rule.peer is None else [*sending]
