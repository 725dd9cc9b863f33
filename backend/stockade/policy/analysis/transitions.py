"""Exec rules that the host lets run, but whose change of profile will not happen as written."""

from collections.abc import Iterator, Sequence

from stockade.policy.analysis import domains, fixes
from stockade.policy.analysis.clauses import Clause
from stockade.policy.analysis.comparison import overlaps, passed
from stockade.policy.analysis.findings import fingerprint
from stockade.policy.analysis.layer import Layer
from stockade.policy.analysis.lowering import is_exact, lower, transition
from stockade.policy.analysis.results import Finding, Grade
from stockade.policy.analysis.witnesses import witness
from stockade.policy.apparmor.globs import parse_glob
from stockade.policy.apparmor.policy import Policy, Profile
from stockade.policy.apparmor.rules import FileRule, Rule
from stockade.policy.automata.budget import Budget

_RUN = domains.FILE.permissions["x"]


def _running(path: str) -> Clause:
    return lower(FileRule(path=path, exec_mode="x", deny=True))[0]


def _exec_rules(layer: Layer, near: Clause, budget: Budget) -> Iterator[tuple[FileRule, Clause]]:
    for found in layer.running.near(near, budget):
        for rule in layer.rules_of(found):
            if isinstance(rule, FileRule) and rule.exec_mode and not rule.deny:
                yield rule, found


def _strength(rule: FileRule) -> tuple[int, bool]:
    return rule.priority, is_exact(parse_glob(rule.pattern))


def _paths_with_a_target(rule: FileRule, profile: Profile, policy: Policy) -> list[Clause]:
    """The programs for which the transition finds a profile in the same document."""
    child = (rule.exec_mode or "").lower().startswith("c")
    if rule.exec_target:
        prefix = f"{profile.name}//" if child else ""
        names = rule.exec_target.removeprefix("&").split("//&")
        found = all(policy.named(prefix + name) for name in names)
        return [_running("/**")] if found else []
    parent = profile.name if child else None
    return [
        _running(other.attachment)
        for other in policy.profiles
        if other.parent == parent and other.attachment
    ]


def changes_profile(rule: Rule) -> bool:
    """`pix` and `cix` count as staying, since they fall back to that."""
    return isinstance(rule, FileRule) and not (rule.exec_mode or "ix").endswith("ix")


def transition_findings(
    statement: Sequence[Rule],
    container: Layer,
    policy: Policy,
    hosts: Sequence[Layer],
    budget: Budget,
) -> Iterator[Finding]:
    rules = [rule for rule in statement if isinstance(rule, FileRule)]
    rule = rules[0]
    mode = (rule.exec_mode or "").lower()
    budget.spend(len(policy.profiles) * (1 + (rule.exec_target or "").count("&")))
    leaves = mode.endswith("ux")
    resolved = [] if mode == "ux" else _paths_with_a_target(rule, container.profile, policy)
    regions, some_resolve = [], False
    keeping: dict[FileRule, Layer] = {}
    for copy in rules:
        allow = lower(copy)[0]
        stronger = [
            c for r, c in _exec_rules(container, allow, budget) if _strength(r) > _strength(copy)
        ]
        outside = [*container.denies_of(allow, budget), *stronger]
        for host in hosts if leaves else hosts[:1]:
            theirs = list(_exec_rules(host, allow, budget)) if leaves else []
            also_leaving = [c for r, c in theirs if r.exec_mode in ("ux", "Ux")]
            here = list(passed(allow, [*outside, *resolved, *also_leaving], hosts, budget, _RUN))
            regions += here
            keeping |= {r: host for r, c in theirs if here and c not in also_leaving}
        some_resolve |= any(overlaps(allow, target, budget) for target in resolved)
    if not regions:
        return
    severity: Grade = "partial" if leaves or some_resolve else "blocked"
    example = witness(regions, budget, _RUN)
    example |= {
        "transition": transition(rule),
        "text": f"{example['text']} with {transition(rule)}",
    }
    if leaves:
        summary = "The program runs, but not unconfined: it stays under the host profile."
        advice = "Give the program a child profile with `Cx`, or run it with `ix`."
    else:
        summary = "The profile to change to is not in this file, so the program cannot be run."
        advice = "Add that profile to this file, or use `ix` to keep the current one."
    yield Finding(
        kind="exec",
        severity=severity,
        rule=rule.source,
        via=rule.via,
        denied_by=tuple(dict.fromkeys(found.source for found in keeping)),
        hosts=tuple(dict.fromkeys(host.origin for host in keeping.values())),
        permissions=("x",),
        witnesses=(example,),
        summary=summary,
        advice=advice,
        fingerprint=fingerprint(
            container.profile.name, "exec", (copy.text() for copy in rules), (severity,)
        ),
        fixes=fixes.remove(rule),
    )
