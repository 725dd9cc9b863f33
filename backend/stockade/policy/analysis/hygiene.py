"""Rules that do nothing: allows that a deny takes back, and allows that others already give."""

from collections.abc import Iterator, Sequence

from stockade.policy.analysis import fixes
from stockade.policy.analysis.clauses import Clause
from stockade.policy.analysis.comparison import overlaps, passed
from stockade.policy.analysis.findings import listing, permission_phrase
from stockade.policy.analysis.layer import Layer
from stockade.policy.analysis.lowering import transition
from stockade.policy.apparmor.rules import FileRule, Rule
from stockade.policy.apparmor.source import Diagnostic, diagnose
from stockade.policy.automata.budget import Budget

_Allows = Sequence[tuple[Clause, Sequence[Clause]]]


def _places(rule: Rule, others: Sequence[Rule]) -> str:
    places = (
        f"line {other.source.line}"
        + ("" if other.source.file == rule.source.file else f" of {other.source.file}")
        for other in others
    )
    return listing(list(dict.fromkeys(places)), limit=3)


def _causes(allows: _Allows, layer: Layer, budget: Budget) -> list[Rule]:
    return [
        rule
        for allow, others in allows
        for other in others
        if overlaps(allow, other, budget)
        for rule in layer.rules_of(other)
    ]


def _leaves_something(allows: _Allows, budget: Budget, name: str | None = None) -> bool:
    return any(
        any(
            passed(
                allow,
                others,
                (),
                budget,
                allow.language.domain.permissions.get(name, 0) if name else -1,
            )
        )
        for allow, others in allows
    )


def _dead(rule: Rule, clauses: Sequence[Clause], layer: Layer, budget: Budget) -> Diagnostic | None:
    allows = [(allow, layer.denies_of(allow, budget)) for allow in clauses]
    if not any(denies for _, denies in allows) or not (causes := _causes(allows, layer, budget)):
        return None
    help = "a deny wins over an allow, whatever their order"
    if not _leaves_something(allows, budget):
        message = f"this rule has no effect: all of it is denied by {_places(rule, causes)}"
        return diagnose(
            rule.source, "dead-rule", message, help, severity="warning", fixes=fixes.remove(rule)
        )
    domain = clauses[0].language.domain
    if domain.kind not in ("file", "capability") or clauses[0].sweeping:
        return None
    named = (
        name
        for allow in clauses
        for name, bits in allow.language.domain.permissions.items()
        if bits & allow.bits
    )
    dead = [name for name in dict.fromkeys(named) if not _leaves_something(allows, budget, name)]
    if not dead:
        return None
    message = (
        f"{permission_phrase(domain.kind, dead)} is never allowed: see {_places(rule, causes)}"
    )
    return diagnose(
        rule.source,
        "dead-permission",
        message,
        help,
        severity="warning",
        fixes=fixes.narrow(rule, dead),
    )


def _stands_in_for(other: Rule, rule: Rule) -> bool:
    """Whether removing `rule` in favour of `other` keeps auditing and transitions as they are."""
    if other.source is rule.source or other.implicit or (rule.audit and not other.audit):
        return False
    if isinstance(rule, FileRule) and isinstance(other, FileRule):
        same_link = (rule.link_target is None, rule.subset) == (
            other.link_target is None,
            other.subset,
        )
        both_link = "l" in rule.letters and "l" in other.letters
        return same_link or not both_link
    return True


def _redundant(
    rule: Rule, clauses: Sequence[Clause], layer: Layer, gone: set[int], budget: Budget
) -> Diagnostic | None:
    def stand_ins(part: Clause) -> list[Rule]:
        rules = layer.rules_of(part)
        return [r for r in rules if id(r.source) not in gone and _stands_in_for(r, rule)]

    allows = []
    for allow in clauses:
        near = [c for c in layer.index.near(allow, budget) if not c.deny and c.level >= allow.level]
        budget.spend(len(near))
        allows.append((allow, [found for found in near if stand_ins(found)]))
    if not all(others for _, others in allows) or _leaves_something(allows, budget):
        return None
    causes = [
        found
        for allow, others in allows
        for other in others
        if overlaps(allow, other, budget)
        for found in stand_ins(other)
    ]
    if not causes:
        return None
    if isinstance(rule, FileRule) and rule.exec_mode:
        modes = {transition(r) for r in causes if isinstance(r, FileRule) and r.exec_mode}
        if modes != {transition(rule)}:
            return None
    message = f"all of this is already allowed by {_places(rule, causes)}"
    return diagnose(
        rule.source, "redundant-rule", message, severity="note", fixes=fixes.remove(rule)
    )


def useless_rules(layer: Layer, budget: Budget) -> Iterator[Diagnostic]:
    """Only the document's own rules: an include serves other profiles too."""
    gone: set[int] = (
        set()
    )  # each reported rule is judged as removed, so all can be removed together
    for rules, clauses in reversed(list(layer.allow_statements())):
        rule = rules[0]
        if rule.via or rule.implicit or not clauses or rule.source is layer.profile.source:
            continue
        budget.spend(100)
        found = _dead(rule, clauses, layer, budget) or _redundant(
            rule, clauses, layer, gone, budget
        )
        if found:
            gone.add(id(rule.source))
            yield found
