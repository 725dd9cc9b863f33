"""The names that a layer's profiles get on a node. None is taken from the text unchecked."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from stockade.policy.apparmor.policy import Profile
from stockade.policy.apparmor.source import quoted
from stockade.policy.artefacts.layers import Layer
from stockade.policy.artefacts.model import Note

# A program asks for a hat by name, so a hat keeps any name that is no syntax to parser or kernel.
_HAT_NAME = re.compile(r"(?!:|.*//)[\w./ +=~%:-]{1,200}")
_MAX_LENGTH = 60


@dataclass(frozen=True)
class Names:
    root: str
    labels: Mapping[str, str]  # by declared name
    host_only: str  # a child with no container rules, for programs that would run unconfined
    unavailable: str  # a child that never exists, for a transition that must fail
    notes: tuple[Note, ...]


def name_profiles(layer: Layer, root: str, *, in_namespace: bool) -> Names:
    """Outside a namespace of the container's own, every name is `root` or below it."""
    labels = {layer.main.name: root}
    taken = {root, "unconfined"}
    notes = []

    def claim(parent: str | None, wanted: str) -> str:
        stem = label = f"{parent}//{wanted}" if parent else wanted
        number = 1
        while label in taken:
            number += 1
            label = f"{stem}-{number}"
        taken.add(label)
        return label

    parents = {profile.parent for profile in layer.profiles}
    for profile in _hats_first(layer.profiles[1:]):
        parent = labels[profile.parent] if profile.parent else None if in_namespace else root
        own = profile.name.removeprefix(f"{profile.parent}//") if profile.parent else profile.name
        keeps = _HAT_NAME.fullmatch(own) and not (own.endswith("/") and profile.name in parents)
        labels[profile.name] = claim(parent, own if profile.kind == "hat" and keeps else _slug(own))
        if profile.kind == "hat" and not keeps:
            message = f"hat {quoted(own)} is renamed, so a program cannot enter it by that name"
            help = "use only letters, digits, spaces and `_./+=~%-` in its name"
            notes.append(Note("renamed-hat", "warning", message, help, profile.source))
    return Names(root, labels, claim(root, "host-only"), claim(root, "unavailable"), tuple(notes))


def _hats_first(profiles: Iterable[Profile]) -> list[Profile]:
    """Level by level, so that a hat's name is never taken before the hat asks for it."""
    depths: dict[str | None, float] = {}
    for profile in (profiles := list(profiles)):
        # Another top-level profile may become a child of the first, so it waits for those hats.
        depths[profile.name] = depths.get(profile.parent, 0) + 1 if profile.parent else 1.5
    return sorted(profiles, key=lambda profile: (depths[profile.name], profile.kind != "hat"))


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_+-]+", ".", name)[:_MAX_LENGTH].strip(".-+") or "profile"
