"""Grants that let a process out of its container, each with the reason."""

from collections.abc import Iterator
from functools import cache

from stockade.policy.analysis import fixes
from stockade.policy.analysis.clauses import Clause
from stockade.policy.analysis.comparison import passed
from stockade.policy.analysis.layer import ClauseIndex, Layer
from stockade.policy.analysis.lowering import lower
from stockade.policy.analysis.witnesses import witness
from stockade.policy.apparmor.policy import Profile
from stockade.policy.apparmor.rules import (
    CapabilityRule,
    ChangeProfileRule,
    FileRule,
    MountRule,
    Rule,
)
from stockade.policy.apparmor.source import Diagnostic, diagnose
from stockade.policy.automata.budget import Budget

_CAPABILITIES = {
    "sys_admin": "it covers mounts, namespaces and much else, and most escapes start from it",
    "sys_module": "a kernel module can do anything on the node",
    "sys_rawio": "it gives raw access to memory and devices",
    "sys_ptrace": "it reads and alters any process in sight",
    "sys_boot": "it can reboot the node or load another kernel",
    "dac_read_search": "with it, files outside the container can be opened by handle",
    "mac_admin": "it can replace AppArmor policy",
    "mac_override": "it is meant to override mandatory access control",
    "bpf": "BPF programs can read kernel memory and other containers' traffic",
}
_RUN_AS_ROOT = "the kernel runs the program named there, as root on the node"
_SOCKETS = "/{,var/}run/{docker,containerd/containerd,crio/crio,podman/podman}.sock"
_WRITES = {
    "/proc/sys/kernel/{core_pattern,modprobe}": _RUN_AS_ROOT,
    "/sys/kernel/uevent_helper": _RUN_AS_ROOT,
    _SOCKETS: "whoever can use a runtime's socket can start a privileged container",
    "/proc/sys/fs/binfmt_misc/register": "it sets an interpreter for programs across the node",
    "/sys/fs/cgroup/{,*/}release_agent": _RUN_AS_ROOT,
    "/sys/kernel/security/apparmor/.{load,replace,remove}": "it changes AppArmor policy",
    "/proc/sysrq-trigger": "it can crash or reboot the node",
    "/dev/{mem,kmem,port}": "it alters the kernel's memory",
    "/dev/{sda,vda,xvda,nvme0n1}": "it alters the node's disk, past every file permission",
}


@cache
def _dangers() -> tuple[ClauseIndex, dict[Clause, tuple[Layer, str]]]:
    reasons: dict[Rule, str] = {
        **{CapabilityRule(names=(name,)): why for name, why in _CAPABILITIES.items()},
        **{FileRule(path=path, letters="w"): why for path, why in _WRITES.items()},
        MountRule(fstypes=("{proc,sysfs,cgroup}",)): "a fresh mount shows what the runtime hid",
        ChangeProfileRule(target="unconfined"): "the process can leave its profile",
    }
    found = {
        lower(rule)[0]: (Layer(Profile(name="", rules=(rule,))), why)
        for rule, why in reasons.items()
    }
    return ClauseIndex(found), found


def _danger(rule: Rule, allow: Clause, layer: Layer, budget: Budget) -> tuple[str, str] | None:
    if isinstance(rule, FileRule) and (rule.exec_mode or "").lower().endswith("ux"):
        when = "" if rule.exec_mode in ("ux", "Ux") else " if it has no profile"
        why = "nothing of this profile applies to it or to what it starts; use `ix` or `Cx`"
        return f"`{rule.exec_mode}` runs the program unconfined{when}", why
    index, dangers = _dangers()
    for danger in index.near(allow, budget):
        only, why = dangers[danger]
        if regions := list(passed(allow, layer.denies_of(allow, budget), [only], budget)):
            return f"this rule lets the container {witness(regions, budget)['text']}", why
    return None


def dangerous_grants(layer: Layer, budget: Budget) -> Iterator[Diagnostic]:
    """One for each rule of the document, and the first in each of its includes."""
    reported: set[int] = set()
    for rules, clauses in layer.allow_statements():
        rule = rules[0]
        place = id(rule.via or rule.source)
        for allow in clauses:
            if place not in reported and (found := _danger(rule, allow, layer, budget)):
                reported.add(place)
                yield diagnose(
                    rule.source,
                    "dangerous-grant",
                    *found,
                    severity="warning",
                    via=rule.via,
                    fixes=fixes.remove(rule),
                )
