"""What an older apparmor_parser cannot load, and what its text has to leave out."""

from collections.abc import Iterator
from dataclasses import replace

from stockade.policy.apparmor.rules import NetworkRule
from stockade.policy.apparmor.source import quoted
from stockade.policy.artefacts.features import DIALECTS, INDISPENSABLE, Dialect, extensions_of
from stockade.policy.artefacts.kinds import SINCE_APPARMOR_4, kind_of
from stockade.policy.artefacts.layers import Layer
from stockade.policy.artefacts.model import Note


def unloadable(layer: Layer, dialect: Dialect) -> Iterator[Note]:
    for extension, reason in INDISPENSABLE.items():
        if extension in layer.extensions - dialect.extensions:
            source = next(r.source for r in layer.rules() if extension in extensions_of(r))
            help = "rewrite the rule, or upgrade AppArmor on these nodes"
            yield Note("cannot-load", "error", reason, help, source)


def older_parser_notes(layer: Layer) -> Iterator[Note]:
    """Said whatever the nodes have now: an older one may enrol after the change is approved."""
    for note in unloadable(layer, DIALECTS[-1]):
        help = "a bound container does not start on a node with an older one"
        yield replace(note, code="needs-apparmor-4", severity="note", help=help)
    if not layer.extensions:
        return
    help = "upgrade AppArmor on the nodes that must enforce it"
    for rule in layer.rules():
        if isinstance(rule, NetworkRule) and (rule.interface or rule.label or rule.peer_label):
            message = (
                "this rule applies to every interface and label: no released parser reads them"
            )
            yield Note("rule-widened", "warning", message, "remove the condition", rule.source)
        elif isinstance(rule, NetworkRule) and rule.fine_grained:
            message = "with apparmor_parser 3 this rule applies to its whole family and type"
            yield Note("needs-apparmor-4", "note", message, help, rule.source)
        elif rule.deny and (kind := kind_of(rule)) in SINCE_APPARMOR_4:
            message = f"with apparmor_parser 3 no {quoted(kind)} rule is enforced"
            yield Note("needs-apparmor-4", "note", message, help, rule.source)
