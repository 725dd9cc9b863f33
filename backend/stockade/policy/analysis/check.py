"""Checking every profile of a container document against its host layers."""

from collections.abc import Iterator, Sequence

from stockade.policy.analysis.clauses import Clause
from stockade.policy.analysis.conflicts import Allow, conflicts, plainly_clean
from stockade.policy.analysis.expectations import judge
from stockade.policy.analysis.findings import finding
from stockade.policy.analysis.layer import Layer
from stockade.policy.analysis.lowering import has_peer
from stockade.policy.analysis.peers import Peers
from stockade.policy.analysis.results import Finding, ProfileCheck
from stockade.policy.analysis.transitions import changes_profile, transition_findings
from stockade.policy.apparmor.policy import Policy, Profile
from stockade.policy.apparmor.rules import Rule
from stockade.policy.automata.budget import Budget, OverBudget

DOCUMENT_STEPS = 20_000_000

# Whether these are enforced depends on the bus daemon or on the host's ABI. A host that has no
# rule of the class is not taken to forbid it.
_OPTIONAL = frozenset(("dbus", "mqueue", "io_uring", "userns"))


def _mediates(host: Layer, kind: str) -> bool:
    newer_abi = kind != "dbus" and host.profile.abi in ("abi/4.0", "abi/5.0")
    return newer_abi or kind in host.kinds


def _judges(hosts: tuple[Layer, ...], kind: str) -> tuple[Layer, ...]:
    return tuple(host for host in hosts if _mediates(host, kind)) if kind in _OPTIONAL else hosts


def _findings(
    rules: Sequence[Rule],
    clauses: Sequence[Clause],
    container: Layer,
    hosts: tuple[Layer, ...],
    budget: Budget,
) -> Iterator[Finding]:
    groups: dict[tuple[Layer, ...], list[Allow]] = {}
    for allow in clauses:
        layers = _judges(hosts, allow.language.domain.kind)
        groups.setdefault(layers, []).append((allow, container.denies_of(allow, budget)))
    for layers, allows in groups.items():
        for conflict in conflicts(tuple(allows), layers, budget):
            yield finding(conflict, rules, container)


def _peers(profile: Profile, policy: Policy, budget: Budget) -> Peers:
    """Each rule with a peer will be matched against each name, so that is paid for first."""
    names = tuple(other.name for other in policy.profiles)
    with_peer = sum(map(has_peer, (*profile.rules, *profile.expectations)))
    budget.spend(with_peer * sum(map(len, names)) // 4)
    return Peers(names)


def _check_profile(
    file: str, profile: Profile, policy: Policy, hosts: tuple[Layer, ...], budget: Budget
) -> ProfileCheck:
    try:
        container = Layer(profile, _peers(profile, policy, budget))
    except OverBudget:
        return ProfileCheck(file=file, name=profile.name, complete=False)
    findings: list[Finding] = []
    complete = True
    for rules, clauses in container.allow_statements() if hosts else ():
        try:
            if not plainly_clean(clauses, hosts, budget):
                findings += _findings(rules, clauses, container, hosts, budget)
            if changes_profile(rules[0]):
                findings += transition_findings(rules, container, policy, hosts, budget)
        except OverBudget:
            complete = False
            if budget.left < 0:
                break
    expectations = tuple(judge(rule, container, hosts, budget) for rule in profile.expectations)
    return ProfileCheck(
        file=file,
        name=profile.name,
        complete=complete and all(found.result != "undecided" for found in expectations),
        not_analysed=tuple(
            sorted(kind for kind in container.kinds if _judges(hosts, kind) != hosts)
        ),
        findings=tuple(findings),
        expectations=expectations,
    )


def check_policy(file: str, policy: Policy, hosts: Sequence[Layer]) -> tuple[ProfileCheck, ...]:
    budget = Budget(DOCUMENT_STEPS)
    return tuple(
        _check_profile(file, profile, policy, tuple(hosts), budget) for profile in policy.profiles
    )
