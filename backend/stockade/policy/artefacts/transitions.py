"""Rules that move a process to another profile, rewritten to lead only to the layer's own."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from stockade.policy.analysis.lowering import is_exact
from stockade.policy.apparmor.globs import escape, parse_glob
from stockade.policy.apparmor.policy import Profile
from stockade.policy.apparmor.rules import ChangeProfileRule, FileRule, PivotRootRule, Rule
from stockade.policy.apparmor.source import Severity, quoted
from stockade.policy.artefacts.kinds import leaves_profile
from stockade.policy.artefacts.layers import STACK, Layer, runs_unconfined, target_names
from stockade.policy.artefacts.model import Inexact, Note
from stockade.policy.artefacts.names import Names
from stockade.policy.artefacts.patterns import covers, matches
from stockade.policy.automata.expression import Choice, Expression

_MAX_PATHS = 64  # that one rule is split into


@dataclass
class Transitions:
    """What the two forms below share."""

    layer: Layer
    names: Names
    may_change_profile: bool = True
    notes: list[Note] = field(default_factory=list)

    def rewrite(self, profile: Profile, rule: Rule) -> list[Rule]:
        if isinstance(rule, FileRule) and leaves_profile(rule):
            return list(self._exec(profile, rule))
        if isinstance(rule, FileRule) and rule.exec_target:
            return [replace(rule, exec_target=None)]  # it means nothing without a transition
        if isinstance(rule, ChangeProfileRule):
            return self._change_profile(profile, rule)
        if isinstance(rule, PivotRootRule) and rule.target:
            message = "`pivot_root` keeps the current profile"
            self._note(rule, "pivot-root-target", "warning", message, "remove `->` and the name")
            return [replace(rule, target=None)]
        return [rule]

    def _exec(self, profile: Profile, rule: FileRule) -> list[FileRule]:
        raise NotImplementedError

    def _change_profile(self, profile: Profile, rule: ChangeProfileRule) -> list[Rule]:
        if rule.deny and rule.target is None:
            return [rule]
        found = self.layer.destinations(profile, replace(rule, deny=False))
        prefix = "&" if rule.target and rule.target.startswith("&") else ""
        stacks = STACK in (rule.target or "")
        allowed = rule.deny or (self.may_change_profile and not stacks)
        targets = [prefix + self.names.labels[other.name] for other in found if allowed]
        if not rule.deny:
            message = (
                "`change_profile` reaches only this text's profiles, under their names on the node"
                if targets
                else "`change_profile` reaches no profile that the container may enter"
            )
            help = "a hat is entered by its short name, and works unchanged"
            self._note(rule, "change-profile-narrowed", "warning", message, help)
        if not targets:
            # Without any such rule the parser would not add the files that requests are written to.
            return [replace(rule, mode=None, program=None, target=self.names.unavailable)]
        return [replace(rule, target=target) for target in targets]

    def _note_unresolved(self, rule: FileRule) -> None:
        mode = (rule.exec_mode or "").lower()
        what = quoted(rule.exec_target) if rule.exec_target else f"for {quoted(rule.path or '')}"
        help = "define the profile in this text; a profile of the node is never used"
        if mode.endswith("ix"):
            message = f"there is no profile {what}, so the program keeps the current one"
            self._note(rule, "exec-inherits", "note", message, help)
        elif mode.endswith("ux"):
            message = "the program runs under the host layer, not unconfined"
            help = "write `ix` to keep this profile's rules as well"
            self._note(rule, "exec-host-only", "note", message, help)
        else:
            message = f"there is no profile {what}, so the program cannot be run"
            self._note(rule, "exec-target-missing", "warning", message, help)

    def _note(self, rule: Rule, code: str, severity: Severity, message: str, help: str) -> None:
        self.notes.append(Note(code, severity, message, help, rule.source))


@dataclass
class NamespaceTransitions(Transitions):
    """In a namespace the kernel finds no other profile, and `unconfined` stays under the host."""

    owner_loads_policy: bool = False

    def _exec(self, profile: Profile, rule: FileRule) -> list[FileRule]:
        names = target_names(profile, rule)
        missing = [name for name in names if name and name not in self.names.labels]
        if runs_unconfined(rule):
            self._note_unresolved(rule)
            return [replace(rule, exec_target=None)]
        if missing or not self.layer.destinations(profile, rule):
            self._note_unresolved(rule)
        if not rule.exec_target:
            return [rule]
        labels = [self._label(name) for name in names if name]
        target = ("" if names[0] else "&") + STACK.join(labels)
        return [replace(rule, exec_mode=_by_name(rule.exec_mode or ""), exec_target=target)]

    def _label(self, name: str) -> str:
        return self.names.labels.get(
            name, name if self.owner_loads_policy else self.names.unavailable
        )

    def _change_profile(self, profile: Profile, rule: ChangeProfileRule) -> list[Rule]:
        return [rule] if self.owner_loads_policy else super()._change_profile(profile, rule)


@dataclass
class ContainedTransitions(Transitions):
    """Beside the node's own profiles, every destination must be settled beforehand.

    `unconfined` is the label for a program that would run unconfined.
    """

    unconfined: str = ""

    def _exec(self, profile: Profile, rule: FileRule) -> list[FileRule]:
        if runs_unconfined(rule):
            return [self._unresolved(rule)]
        name, *stacked = target_names(profile, rule)
        if stacked:
            raise Inexact(f"{quoted(rule.source.text)} stacks profiles")
        if name:
            found = self.layer.by_name.get(name)
            return [self._to(rule, found) if found else self._unresolved(rule)]
        candidates = self.layer.attached(profile, rule)
        if not candidates:
            return [self._unresolved(rule)]
        if (rule.exec_mode or "").lower() in ("cx", "cix"):
            return [rule]  # the kernel looks only among the children, and they are all there
        return self._by_path(profile, rule, candidates)

    def _by_path(self, profile: Profile, rule: FileRule, found: list[Profile]) -> list[FileRule]:
        path = rule.path or ""
        undecided = Inexact(f"the profile for {quoted(rule.source.text)} depends on the program")
        if any(candidate.xattrs for candidate in found):
            raise undecided
        if len(found) == 1 and covers(found[0].attachment or "", path):
            return [self._to(rule, found[0])]

        # A rule without wildcards outranks one with them, so single paths can be taken out of it.
        rest = [] if (paths := _paths(path)) is not None else [self._unresolved(rule)]
        if paths is None:
            paths = []
            for candidate in found:
                if (attached := _paths(candidate.attachment or "")) is None:
                    raise undecided
                paths += [p for p in attached if matches(path, p) and not _taken(profile, rule, p)]
        split = []
        for single in paths:
            takers = [other for other in found if matches(other.attachment or "", single)]
            if len(takers) > 1:
                raise undecided
            narrow = replace(rule, path=escape(single))
            split.append(self._to(narrow, takers[0]) if takers else self._unresolved(narrow))
        return split + rest

    def _to(self, rule: FileRule, destination: Profile) -> FileRule:
        mode = _by_name(rule.exec_mode or "").replace("u", "").replace("U", "")
        return replace(rule, exec_mode=mode, exec_target=self.names.labels[destination.name])

    def _unresolved(self, rule: FileRule) -> FileRule:
        self._note_unresolved(rule)
        mode = rule.exec_mode or ""
        if mode.lower().endswith("ix"):
            return replace(rule, exec_mode="ix", exec_target=None)
        # Deleting the rule instead could uncover an `ix` glob beneath it.
        target = self.unconfined if mode.lower().endswith("ux") else self.names.unavailable
        return replace(rule, exec_mode="Px" if mode[0].isupper() else "px", exec_target=target)


def _by_name(mode: str) -> str:
    """The mode that takes a full name. A capital, which scrubs the environment, stays one."""
    return mode.replace("c", "p").replace("C", "P")


def _taken(profile: Profile, wide: FileRule, path: str) -> bool:
    """Whether a rule without wildcards already decides how this program runs."""
    for rule in profile.rules:
        if not isinstance(rule, FileRule) or rule.deny or not rule.exec_mode or not rule.path:
            continue
        if is_exact(parse_glob(rule.path)) and matches(rule.path, path):
            if rule.who in (None, wide.who):
                return True
            if wide.who is None:
                raise Inexact(f"the profile for {quoted(path)} depends on who owns the file")
    return False


def _paths(pattern: str) -> list[str] | None:
    """Every path of a pattern that has only literals and choices."""
    expression = parse_glob(pattern)
    if not is_exact(expression):
        return None
    found = list(islice(_words(expression), _MAX_PATHS + 1))
    if len(found) > _MAX_PATHS:
        raise Inexact(f"{quoted(pattern)} names too many programs to give each its own rule")
    paths = (word.decode(errors="surrogateescape") for word in dict.fromkeys(found))
    return [path for path in paths if path.startswith("/") and "//" not in path]


def _words(expression: Expression) -> Iterator[bytes]:
    pending = [(b"", expression)]
    while pending:
        start, rest = pending.pop()
        if not rest:
            yield start
        elif isinstance(rest[0], Choice):
            pending += [(start, arm + rest[1:]) for arm in reversed(rest[0].arms)]
        elif isinstance(rest[0], bytes):
            pending.append((start + rest[0], rest[1:]))
