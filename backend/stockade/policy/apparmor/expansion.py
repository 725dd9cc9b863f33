"""Turning the rules of one profile, as written, into the rules that the compiler sees."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from stockade.policy.apparmor.globs import collapse_slashes, parse_glob
from stockade.policy.apparmor.printing import rooted
from stockade.policy.apparmor.rules import ChangeProfileRule, FileRule, PivotRootRule, Rule
from stockade.policy.apparmor.source import Source
from stockade.policy.apparmor.tree import Alias
from stockade.policy.apparmor.variables import Variables
from stockade.policy.memory import memory

_PATH_FIELDS = (
    "path",
    "link_target",
    "point",
    "device",
    "old_root",
    "new_root",
    "addr",
    "peer_addr",
)
_NAME_FIELDS = ("exec_target",)  # a name as it stands, and no glob

_SHARED_API = (("/proc/*/attr/apparmor/", "r"), ("/sys/module/apparmor/parameters/enabled", "r"))
_HAT_API = (*_SHARED_API, ("/proc/[0-9]*/attr/{apparmor/,}current", "w"))
_CHANGE_PROFILE_API = (*_SHARED_API, ("/proc/*/attr/{apparmor/,}{current,exec}", "w"))


class _Expanded(NamedTuple):
    written: Rule  # kept, so that its id stays its own
    result: Rule
    length: int


_REMEMBERED = 30_000
_expanded: dict[tuple[int, bytes, bool], _Expanded] = {}
memory.watch(_expanded.clear)


def _pattern(field: str, written: str, variables: Variables, collapse: bool) -> str:
    pattern = variables.expand(written)
    if collapse and field in _PATH_FIELDS:
        pattern = collapse_slashes(pattern)
    if field not in _NAME_FIELDS:
        parse_glob(pattern)
    return pattern


def expand(rule: Rule, variables: Variables, collapse: bool = True) -> Rule:
    """The rule with its variables replaced and its patterns checked. Raises PolicyError."""
    changes: dict[str, Any] = {}
    for field in rule.PATTERNS:
        written = getattr(rule, field)
        if written is None:
            continue
        if isinstance(written, tuple):
            changes[field] = tuple(_pattern(field, item, variables, collapse) for item in written)
        elif (pattern := _pattern(field, written, variables, collapse)) != written:
            changes[field] = pattern
    rule = replace(rule, **changes) if changes else rule
    # INVARIANT: every resolved rule can be printed.
    if isinstance(rule, FileRule) and rule.path is not None:
        rooted(rule.path)
    elif isinstance(rule, ChangeProfileRule | PivotRootRule):
        rule.text()
    return rule


def expand_included(rule: Rule, via: Source, variables: Variables, collapse: bool) -> Rule:
    """The same for a rule of an include, which many profiles expand in the same way."""
    key = (id(rule), variables.meaning_in(rule.source.text), collapse)
    if known := _expanded.get(key):
        variables.spend(0 if key in variables.counted else known.length)
    else:
        before = variables.length_left
        known = _Expanded(rule, expand(rule, variables, collapse), before - variables.length_left)
        if len(_expanded) >= _REMEMBERED:
            _expanded.clear()
        memory.used += 4 + known.length // 100
        _expanded[key] = known
    variables.counted.add(key)
    return known.result.placed(via=via)


def _api_rules(api: Iterable[tuple[str, str]], source: Source, via: Source | None) -> list[Rule]:
    return [
        FileRule(path=path, letters=letters, who="owner", implicit=True, source=source, via=via)
        for path, letters in api
    ]


def hat_rules(source: Source, via: Source | None) -> list[Rule]:
    """What the compiler adds to a hat, and to a profile that has a hat or a child."""
    return _api_rules(_HAT_API, source, via)


def change_profile_rules(rules: Iterable[Rule]) -> list[Rule]:
    """What it adds to a profile with a change_profile rule, even one that denies."""
    first = next((rule for rule in rules if isinstance(rule, ChangeProfileRule)), None)
    return _api_rules(_CHANGE_PROFILE_API, first.source, first.via) if first else []


def alias_copies(rules: Sequence[Rule], aliases: Sequence[Alias]) -> Iterator[Rule]:
    """An alias copies each file rule whose text starts with its prefix. Copies are not copied."""
    for alias in aliases:

        def moved(pattern: str | None, alias: Alias = alias) -> str | None:
            if pattern is None or not pattern.startswith(alias.prefix):
                return pattern
            return alias.replacement + pattern[len(alias.prefix) :]

        for rule in rules:
            if isinstance(rule, FileRule):
                path, target = moved(rule.path), moved(rule.link_target)
                if (path, target) != (rule.path, rule.link_target):
                    yield replace(rule, path=path, link_target=target)
