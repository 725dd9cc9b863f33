"""Which profile flags reach the node."""

from collections.abc import Sequence
from dataclasses import replace

from stockade.policy.apparmor.policy import Profile
from stockade.policy.apparmor.source import quoted
from stockade.policy.apparmor.vocabulary import MODES
from stockade.policy.artefacts.layers import Layer
from stockade.policy.artefacts.model import Note

# They decide which path a rule is matched against, so they are the host's to set.
_PATH_FLAGS = {
    "attach_disconnected": "files outside the container's root are matched as if they were in it",
    "mediate_deleted": "deleted files are matched by their last name",
}
_WITHOUT_EFFECT = (
    "enforce",
    "default_allow",  # a layer spells it out as rules
    "namespace_relative",
    "no_attach_disconnected",
    "delegate_deleted",
    "chroot_no_attach",
)


def path_flags(profiles: Sequence[Profile]) -> tuple[str, ...]:
    """Those that all the profiles have: in a stack, any one without a flag refuses the access."""
    stems = [{flag.partition(".path=")[0] for flag in profile.flags} for profile in profiles]
    return tuple(flag for flag in _PATH_FLAGS if all(flag in found for found in stems))


def with_flags(profile: Profile, from_host: tuple[str, ...], notes: list[Note]) -> Profile:
    for flag in (*profile.flags, *(f"identity {name}" for name in profile.identities)):
        if flag in (*from_host, *_WITHOUT_EFFECT, "audit"):
            continue
        if flag in MODES:
            help = "the binding sets the mode"
        elif flag in _PATH_FLAGS:
            help = "it applies only when every host profile has it"
        else:
            help = "Stockade loads no flag but `audit`, `attach_disconnected` and `mediate_deleted`"
        message = f"the flag {quoted(flag)} is not loaded"
        notes.append(Note("dropped-flag", "warning", message, help, profile.source))
    return replace(profile, flags=from_host + ("audit",) * ("audit" in profile.flags))


def widening(container: Layer, from_host: tuple[str, ...]) -> list[Note]:
    if not container.main.name:
        return []
    return [
        Note(
            "host-flag",
            "note",
            f"the host's `{flag}` applies to this profile too: {_PATH_FLAGS[flag]}",
            "a rule may therefore allow an access that the profile alone would refuse",
            container.main.source,
        )
        for flag in from_host
        if flag not in container.main.flags
    ]
