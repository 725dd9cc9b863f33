"""What the text for apparmor_parser 3 has to leave out. Such a node may enrol at any time."""

from collections.abc import Iterator

from stockade.policy.apparmor.rules import NetworkRule
from stockade.policy.apparmor.source import quoted
from stockade.policy.artefacts.kinds import SINCE_APPARMOR_4, kind_of
from stockade.policy.artefacts.layers import Layer
from stockade.policy.artefacts.model import Note

PRIORITIES_REASON = "`priority=` needs apparmor_parser 4.1 or later"


def older_parser_notes(layer: Layer) -> Iterator[Note]:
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
