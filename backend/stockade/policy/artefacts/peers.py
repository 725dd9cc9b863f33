"""Rules that name other processes by their profile, rewritten for the names on a node."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from stockade.policy.apparmor.globs import parse_glob
from stockade.policy.apparmor.rules import (
    DbusRule,
    IoUringRule,
    MqueueRule,
    PtraceRule,
    Rule,
    SignalRule,
    UnixRule,
)
from stockade.policy.artefacts.model import ID_PLACEHOLDER, PEER_PLACEHOLDER
from stockade.policy.artefacts.patterns import current_budget, is_named, matches

# Unconfined programs of the node, and the profiles that distributions ship for runtimes.
RUNTIME_LABELS = ("unconfined", "runc", "crun")
RUNTIME_SIGNALS = tuple(SignalRule(access=("receive",), peer=label) for label in RUNTIME_LABELS)
STOP_SIGNALS = ("term", "kill")
_STEPS_TO_WRITE = 200  # one rule

# From a pattern as written to the patterns that mean the same on a node.
PeerMap = Callable[[str], list[str]]

_FIELDS: Mapping[type[Rule], str] = {
    SignalRule: "peer",
    PtraceRule: "peer",
    UnixRule: "peer_label",
    DbusRule: "peer_label",
    MqueueRule: "label",
    IoUringRule: "label",
}


def container_peers(labels: Mapping[str, str]) -> PeerMap:
    """A container's pattern means each of its own profiles that it matches."""
    return cache(lambda pattern: _own(pattern, labels) + _foreign(pattern, labels))


def host_peers(labels: Mapping[str, str], whole_container: str) -> PeerMap:
    """A host's pattern that matches the host means every process of the same container."""
    return cache(
        lambda pattern: [whole_container] * bool(_own(pattern, labels)) + _foreign(pattern, labels)
    )


def _own(pattern: str, labels: Mapping[str, str]) -> list[str]:
    if (name := _literal(pattern)) is not None:
        return [labels[name]] if name in labels else [name] * (name in labels.values())
    return [new for old, new in labels.items() if is_named(old, pattern) or matches(pattern, new)]


def _foreign(pattern: str, labels: Mapping[str, str]) -> list[str]:
    """Declaring the name `docker-default` must not reach the node's profile of that name."""
    only_own = pattern in labels or _literal(pattern) in labels
    return [pattern] if pattern == "unconfined" or not only_own else []


def _literal(pattern: str) -> str | None:
    items = parse_glob(pattern)
    texts = [item for item in items if isinstance(item, bytes)]
    return b"".join(texts).decode(errors="surrogateescape") if len(texts) == len(items) else None


def with_peers(rule: Rule, translate: PeerMap) -> list[Rule]:
    field = _FIELDS.get(type(rule))
    if field is None or getattr(rule, field) is None:
        return [rule]
    patterns = translate(getattr(rule, field))
    current_budget.get().spend(_STEPS_TO_WRITE * len(patterns))
    if isinstance(rule, SignalRule | PtraceRule):
        # Only these stay inside a pid namespace, where any id can only be the container's own.
        patterns = [any_id(pattern) for pattern in patterns]
    changes: list[dict[str, Any]] = [{field: pattern} for pattern in patterns]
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
