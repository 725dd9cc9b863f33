"""A host layer as a tree of profiles beside the node's own."""

from dataclasses import dataclass, replace

from stockade.policy.apparmor.policy import Profile
from stockade.policy.apparmor.rules import ChangeProfileRule
from stockade.policy.artefacts.flags import path_flags, with_flags
from stockade.policy.artefacts.indirect import with_link_denies
from stockade.policy.artefacts.layers import Layer
from stockade.policy.artefacts.model import ID_PLACEHOLDER, Note
from stockade.policy.artefacts.names import name_profiles
from stockade.policy.artefacts.patterns import budgeted, is_named
from stockade.policy.artefacts.peers import RUNTIME_SIGNALS, host_peers
from stockade.policy.artefacts.plan import renamed
from stockade.policy.artefacts.transitions import ContainedTransitions
from stockade.policy.memory import memory


@dataclass(frozen=True, eq=False)
class Host:
    profiles: tuple[Profile, ...]
    notes: tuple[Note, ...]

    @property
    def main(self) -> Profile:
        return self.profiles[0]


@memory.remembered(32)
@budgeted()
def prepare_host(layer: Layer, root: str, whole_container: str) -> Host:
    """`whole_container` matches the label of any of the container's processes. Raises Inexact."""
    names = name_profiles(layer, root, in_namespace=False)
    moves = ContainedTransitions(layer, names, unconfined=root)
    notes = [*layer.notes, *names.notes]
    profiles = []
    for profile in renamed(layer, names, moves, host_peers(names.labels, whole_container)):
        profile = with_flags(profile, path_flags([profile]), notes)
        if profile.parent is None:
            profile = replace(profile, attachment=None, xattrs=())
        profile = with_link_denies(profile)
        profiles.append(replace(profile, rules=(*profile.rules, *RUNTIME_SIGNALS)))
    return Host(tuple(profiles), (*notes, *moves.notes))


def forbids_change_profile(layer: Layer) -> bool:
    """The kernel does not ask a profile outside the container's namespace, so we ask beforehand."""
    return any(
        rule.target is None or is_named(name, rule.target)
        for rule in layer.main.rules
        if isinstance(rule, ChangeProfileRule) and rule.deny
        for name in (layer.main.name, f"stockade-{ID_PLACEHOLDER}")
    )
