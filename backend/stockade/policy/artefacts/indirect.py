"""Two indirect ways to a file that a host's rules name.

A hard link gives the file a name that those rules do not match. The kernel's subset test is meant
to stop that, but on merged rules it passes for a name that this profile may not read and another
of the container's may, and under `file,` Linux 6.12 lets the link through in a stack too.
And an exec that carries a requested change of profile is judged by the `change_profile` rule
alone, whatever denies `x`.
"""

from collections.abc import Iterator
from dataclasses import replace

from stockade.policy.apparmor.policy import Profile
from stockade.policy.apparmor.printing import rooted
from stockade.policy.apparmor.rules import ChangeProfileRule, FileRule, Rule
from stockade.policy.apparmor.source import quoted
from stockade.policy.artefacts.kinds import is_blanket
from stockade.policy.artefacts.model import Inexact
from stockade.policy.artefacts.patterns import covers, overlap

_WITHOUT_HARD_LINKS = "/{proc,sys}/{,**}"
_ANY_LINK = FileRule(path="/**", letters="l", link_target="/**")


def with_link_denies(host: Profile) -> Profile:
    """A host that allows all files but some, with its subset test written out as rules."""
    if not _allows_all_files(host):
        return host
    return replace(host, rules=(*host.rules, *_link_denies(host)))


def without_subset_test(host: Profile) -> Profile:
    """What a merged profile is compared with, once `with_link_denies` stands in for the test."""
    return replace(host, rules=(*host.rules, _ANY_LINK)) if _allows_all_files(host) else host


def _link_denies(host: Profile) -> Iterator[Rule]:
    for rule in _file_rules(host):
        restricts = rule.deny and (rule.letters.replace("l", "") or rule.exec_mode)
        if restricts and not covers(_WITHOUT_HARD_LINKS, rule.pattern):
            for target in rooted(rule.pattern):
                link = replace(_ANY_LINK, link_target=target, who=rule.who, priority=rule.priority)
                yield replace(link, deny=True, audit=True)


def require_same_checks(profile: Profile, host: Profile, unavailable: str) -> None:
    """Raises Inexact."""
    open_host = _allows_all_files(host)
    if not open_host and _allows_links(host) and _allows_links(profile):
        raise Inexact("a host that lists the files it allows must test hard links itself")
    for rule in profile.rules:
        if isinstance(rule, ChangeProfileRule) and not rule.deny and rule.target != unavailable:
            barred = (r.pattern for r in _file_rules(host) if r.deny and r.exec_mode)
            if not open_host or any(overlap(rule.program or "/**", path) for path in barred):
                raise Inexact(f"{quoted(rule.source.text)} could run a program that the host bars")


def _allows_links(profile: Profile) -> bool:
    return any("l" in rule.letters and not rule.deny for rule in _file_rules(profile))


def _allows_all_files(host: Profile) -> bool:
    return any(is_blanket(rule) and not rule.deny for rule in _file_rules(host))


def _file_rules(profile: Profile) -> Iterator[FileRule]:
    return (rule for rule in profile.rules if isinstance(rule, FileRule))
