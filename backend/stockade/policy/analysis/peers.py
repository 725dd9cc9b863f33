"""What the label in a rule means once the container runs.

On a node the container's profiles have generated names, and the host layer has no label of its
own. So a host rule that names the host profile means every process of the container, a container
rule that names one of the container's profiles means that profile, and any other name is foreign.
"""

from dataclasses import dataclass

from stockade.policy.analysis.shapes import OWN, TEXT
from stockade.policy.apparmor.globs import encode, escape, matches, parse_glob
from stockade.policy.apparmor.rules import ChangeProfileRule, PtraceRule, Rule, SignalRule, UnixRule
from stockade.policy.automata.expression import Expression, either


@dataclass(frozen=True, slots=True)
class Peers:
    own_names: tuple[str, ...] = ()  # none: labels are compared as they are written
    host: bool = False

    def expression(self, pattern: str | None) -> Expression:
        pattern = pattern or "**"
        own = [name for name in self.own_names if name == pattern or matches(pattern, name)]
        arms = [(OWN, *TEXT) if self.host else (OWN + encode(name),) for name in own]
        return either(*arms, *([] if pattern in own else [parse_glob(pattern)]))

    def never_foreign(self) -> list[Rule]:
        """Rules, to be read as written, for the labels that cannot be another container's."""
        tops = [escape(name) for name in self.own_names if "//" not in name]
        if self.host or not tops:
            return []
        label = "{" + ",".join(f"{top},{top}//**" for top in tops) + "}"
        return [
            SignalRule(deny=True, peer=label),
            PtraceRule(deny=True, peer=label),
            UnixRule(deny=True, peer_label=label),
            ChangeProfileRule(deny=True, target=label),
        ]


AS_WRITTEN = Peers()
