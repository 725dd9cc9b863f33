"""Text that compiles, but means something other than it seems to."""

import re
from collections.abc import Iterator

from stockade.policy.analysis import domains, fixes
from stockade.policy.analysis.clauses import find, language
from stockade.policy.analysis.lowering import transition
from stockade.policy.analysis.witnesses import describe
from stockade.policy.apparmor.globs import parse_glob
from stockade.policy.apparmor.policy import Profile
from stockade.policy.apparmor.rules import FileRule
from stockade.policy.apparmor.source import Diagnostic, Fix, Severity, diagnose, quoted
from stockade.policy.automata.budget import Budget

_NEGATED_SET = re.compile(r"(?<!\\)\[\^(?![^\]]*/)")
_BANG_SET = re.compile(r"\[\\?!")
_STARS_IN_A_NAME = re.compile(r"(?<=[\w.-])\*\*$")
_MAX_NAMED_TARGETS = 12
_NOT_ENFORCING = {
    "complain": "in complain mode, an access with no rule is only logged",
    "unconfined": "in unconfined mode, no rule is enforced",
}


def _only_in(wide: str, narrow: str | None, budget: Budget) -> str | None:
    first, *second = (language(domains.FILE, (parse_glob(p),)).node for p in (wide, narrow) if p)
    word = find(domains.FILE, [first], second, budget)
    return None if word is None else str(describe(domains.FILE, word, 1)["path"])


def _about_pattern(rule: FileRule, budget: Budget) -> Iterator[Diagnostic]:
    def say(code: str, message: str, help: str, severity: Severity, *found: Fix) -> Diagnostic:
        return diagnose(rule.source, code, message, help, severity=severity, fixes=found)

    path, written = rule.pattern, rule.source.text
    if _only_in(path, None, budget) is None:
        help = "the kernel asks about absolute paths with no `//`, `.` or `..` in them"
        yield say(
            "matches-nothing",
            f"{quoted(path)} matches no path",
            help,
            "warning",
            *fixes.remove(rule),
        )
        return
    if _NEGATED_SET.search(written) and (
        extra := _only_in(path, _NEGATED_SET.sub("[^/", path), budget)
    ):
        message = f"`[^...]` also matches `/`, so this rule covers {quoted(extra)}"
        fix = fixes.rewrite(rule.source, "Exclude `/` too", _NEGATED_SET.sub("[^/", written))
        yield say(
            "wide-glob", message, "add `/` to the set", "note" if rule.deny else "warning", fix
        )
    if _BANG_SET.search(path):
        yield say("wide-glob", "`[!...]` does not negate a set", "write `[^...]`", "warning")
    if _STARS_IN_A_NAME.search(path) and not rule.deny:
        stem = quoted(path[:-2])
        message = f"this also covers every longer name that starts with {stem}, and all below those"
        yield say("wide-glob", message, "write `{,/**}` for one name and what is in it", "note")
    if rule.exec_target and not rule.exec_mode:
        message = "AppArmor 3 ignores `->` here, and so does Stockade: any link target is covered"
        yield say("ignored-target", message, "write `link NAME -> TARGET,`", "warning")
    if rule.path is None and rule.deny:
        fix = fixes.rewrite(rule.source, "Spell it out", rule.text())
        yield say(
            "not-portable", "apparmor_parser refuses `deny file,`", "name the paths", "warning", fix
        )


def surprises(profile: Profile, budget: Budget) -> Iterator[Diagnostic]:
    files = [rule for rule in profile.rules if isinstance(rule, FileRule) and not rule.implicit]
    own = {id(rule.source): rule for rule in reversed(files) if not rule.via}  # no alias copies
    for rule in own.values():
        budget.spend(100)
        yield from _about_pattern(rule, budget)
    for flag in _NOT_ENFORCING.keys() & profile.flags:
        help = "Stockade judges the profile as enforcing, and a binding sets the mode on a node"
        place = profile.source.part(flag)
        yield diagnose(
            place, "not-enforcing", _NOT_ENFORCING[flag], help, severity="note", via=profile.via
        )
    targets = {rule.exec_target for rule in files if "->" in transition(rule)}
    if len(targets) > _MAX_NAMED_TARGETS:
        message = (
            f"{len(targets)} exec targets are named, and most kernels take {_MAX_NAMED_TARGETS}"
        )
        help = "give child profiles an attachment path, and use `Cx` without a name"
        yield diagnose(
            profile.source, "not-portable", message, help, severity="warning", via=profile.via
        )
