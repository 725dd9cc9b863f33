"""Chooses between the merged and the stacked form, and writes it for each class of node."""

from collections.abc import Sequence
from dataclasses import dataclass

from stockade.policy.apparmor.document import Document
from stockade.policy.artefacts.features import (
    DIALECTS,
    FEATURE_CLASSES,
    INDISPENSABLE,
    UNSUPPORTED,
    UNSUPPORTED_REASON,
    Dialect,
)
from stockade.policy.artefacts.layers import OPEN_LAYER, Layer, load_layer
from stockade.policy.artefacts.merged import merge
from stockade.policy.artefacts.model import (
    Compiled,
    Inexact,
    Mode,
    Note,
    Policy,
    Unsupported,
    Unusable,
)
from stockade.policy.artefacts.parser_limits import older_parser_notes
from stockade.policy.artefacts.plan import Plan, write
from stockade.policy.artefacts.stacked import stack
from stockade.policy.artefacts.verification import verify
from stockade.policy.automata.budget import OverBudget

_TOO_COMPLEX = "their patterns are too complex to be checked"


@dataclass(frozen=True)
class _Form:
    plan: Plan
    policy: Policy  # for the newest parser
    reason: str
    notes: Sequence[Note]


def compile_artefacts(
    hosts: Sequence[Document], container: Document | None, mode: Mode, own_namespace: bool = False
) -> Compiled:
    """What a node loads for a container under these layers. Never raises for what they say.

    `mode` is the container layer's. The host layers always enforce.
    """
    if not hosts:
        raise ValueError("a container needs a host layer; the default is `runtime-default`")
    try:
        host_layers = [load_layer(host) for host in hosts]
        own = load_layer(container) if container else OPEN_LAYER
        layers = (*host_layers, own)
        extensions = frozenset[str]().union(*(layer.extensions for layer in layers))
        form = _choose(
            host_layers, own, mode if container else "enforce", own_namespace, extensions
        )
    except Unusable as error:
        variants = dict.fromkeys(FEATURE_CLASSES, Unsupported(error.note.message))
        return Compiled(variants, stacked=False, reason=error.note.message, notes=(error.note,))
    notes = (*form.notes, *(note for layer in layers for note in older_parser_notes(layer)))
    return Compiled(
        _variants(form, extensions), form.plan.stacked, form.reason, tuple(dict.fromkeys(notes))
    )


def _choose(
    hosts: Sequence[Layer], own: Layer, mode: Mode, own_namespace: bool, extensions: frozenset[str]
) -> _Form:
    def checked(plan: Plan, reason: str) -> _Form:
        policy = write(plan, extensions)
        verify(plan, policy, extensions)
        return _Form(plan, policy, reason, notes)

    notes: list[Note] = []
    if own_namespace:
        reason = "stacked, because the container loads policy of its own"
    elif mode == "audit":
        reason = "stacked, because the host layer must still enforce in audit mode"
    else:
        try:
            reason = "merged, because one profile says exactly what the layers allow together"
            return checked(merge(hosts, own, notes), reason)
        except (Inexact, OverBudget) as error:
            obstacle = str(error) or _TOO_COMPLEX
            reason = f"stacked, because {obstacle}"
            message = f"the layers cannot be merged, because {obstacle}"
            help = "they are enforced as a stack, so a later change needs the container to restart"
            notes = [Note("stacked", "warning", message, help)]
    try:
        return checked(stack(hosts, own, mode, own_namespace, notes), reason)
    except (Inexact, OverBudget) as error:
        message = f"the layers cannot be loaded, because {str(error) or _TOO_COMPLEX}"
        help = "use simpler patterns, and few transitions, each with a named target"
        raise Unusable(Note("cannot-compile", "error", message, help)) from None


def _variants(form: _Form, extensions: frozenset[str]) -> dict[str, Policy | Unsupported]:
    written = {extensions: form.policy}

    def variant(dialect: Dialect) -> Policy | Unsupported:
        for extension, reason in INDISPENSABLE.items():
            if extension in extensions - dialect.extensions:
                return Unsupported(reason)
        if (usable := extensions & dialect.extensions) not in written:
            written[usable] = write(form.plan, usable)
        return written[usable]

    variants = {dialect.name: variant(dialect) for dialect in DIALECTS}
    return variants | {UNSUPPORTED: Unsupported(UNSUPPORTED_REASON)}
