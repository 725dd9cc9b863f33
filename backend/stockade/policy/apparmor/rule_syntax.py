"""Qualifiers, the choice of a rule's class, and the classes with little syntax of their own."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from stockade.policy.apparmor import arguments, vocabulary
from stockade.policy.apparmor.file_syntax import (
    LEADING_PERMISSIONS,
    PATH_START,
    file_rule,
    link_rule,
    take_path,
)
from stockade.policy.apparmor.mount_syntax import mount_rule, pivot_root_rule
from stockade.policy.apparmor.rules import (
    AllRule,
    CapabilityRule,
    ChangeProfileRule,
    DbusRule,
    FileRule,
    IoUringRule,
    MqueueRule,
    PtraceRule,
    RlimitRule,
    Rule,
    SignalRule,
    UsernsRule,
    Who,
)
from stockade.policy.apparmor.scanner import NAME, Scanner, Token
from stockade.policy.apparmor.socket_syntax import network_rule, unix_rule
from stockade.policy.apparmor.source import quoted, suggestion
from stockade.policy.apparmor.tree import Qualifiers

_QUALIFIERS = ("priority", "audit", "allow", "deny", "owner", "other")
_NO_QUALIFIERS = Qualifiers()
_WHO: Mapping[str | None, Who] = {"owner": "owner", "other": "other"}
_INTEGER = re.compile(r"[+-]?[0-9]{1,20}")
_QUEUE_NAME = re.compile(rf"{PATH_START.pattern}|[0-9]")
_END = re.compile(",")
_LEADING_LETTERS = re.compile(r"[RrWwaLlMmkPpCcIiUuXx]+\s")


def qualifiers(scanner: Scanner) -> Qualifiers:
    ahead = scanner.peek(NAME)
    if not ahead or ahead[0] not in _QUALIFIERS:
        return _NO_QUALIFIERS
    priority = None
    if scanner.take_keyword("priority"):
        scanner.require_text("=")
        token = scanner.require("a number", _INTEGER)
        priority = int(token.text)
        if abs(priority) > 1000:
            raise scanner.error(token, "invalid-priority", "priority must be from -1000 to 1000")
    found = Qualifiers(
        priority,
        audit=bool(scanner.take_keyword("audit")),
        effect=scanner.take_keyword("allow", "deny"),
        who=_WHO.get(scanner.take_keyword("owner", "other")),
    )
    if (ahead := scanner.peek(NAME)) and ahead[0] in _QUALIFIERS:
        token = scanner.require("a qualifier", NAME)
        help = "the order is `priority=N`, `audit`, `allow` or `deny`, `owner`"
        raise scanner.error(token, "syntax", f"`{token.text}` cannot stand here", help)
    return found


def _capability(scanner: Scanner) -> Rule:
    names = []
    while ahead := scanner.peek(NAME):
        if ahead[0] not in vocabulary.CAPABILITIES:
            if scanner.starts_line():
                break
            token = scanner.require("a capability", NAME)
            raise scanner.unknown(token, "capability", vocabulary.CAPABILITIES)
        names.append(scanner.require("a capability", NAME).text)
    return CapabilityRule(names=tuple(dict.fromkeys(names)))


def _access(scanner: Scanner, table: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    access = arguments.access(scanner, table)
    arguments.refuse_stray_word(scanner, table)
    return access


def signal_name(text: str) -> str:
    return re.sub(r"^rtmin\+0+(?=[0-9])", "rtmin+", text)


def _signal(scanner: Scanner) -> Rule:
    access = _access(scanner, vocabulary.SIGNAL_ACCESS)
    said = arguments.conditions(scanner, "set", "peer")
    signals = []
    for condition in said.each("set"):
        if condition.operator == "in":
            raise scanner.error(condition.name, "invalid-condition", "write `set=(...)`")
        for value in condition.values:
            signals.append(signal_name(value.text))
            if signals[-1] not in vocabulary.SIGNALS:
                raise scanner.unknown(value, "signal", vocabulary.SIGNALS)
    return SignalRule(access=access, signals=tuple(dict.fromkeys(signals)), peer=said.text("peer"))


def _ptrace(scanner: Scanner) -> Rule:
    access = _access(scanner, vocabulary.PTRACE_ACCESS)
    return PtraceRule(access=access, peer=arguments.conditions(scanner, "peer").text("peer"))


def _dbus(scanner: Scanner) -> Rule:
    access = _access(scanner, vocabulary.DBUS_ACCESS)
    names = ("bus", "name", "path", "interface", "member")
    said = arguments.conditions(scanner, *names, stop_at_peer=True)
    peer = arguments.peer_conditions(scanner, "label", "name")
    of_message = said.each("path", "interface", "member") + peer.found
    of_service = said.each("name")
    misplaced = {
        "bind": of_message,
        "send": of_service,
        "receive": of_service,
        "eavesdrop": of_message + of_service,
    }
    for name in access or (["bind"] if of_service else []):
        for condition in misplaced[name]:
            message = f"`{condition.name.text}` does not apply to `{name}`"
            raise scanner.error(condition.name, "invalid-condition", message)
    return DbusRule(
        access=access,
        bus=said.text("bus"),
        name=said.text("name"),
        path=said.text("path"),
        interface=said.text("interface"),
        member=said.text("member"),
        peer_name=peer.text("name"),
        peer_label=peer.text("label"),
    )


def _mqueue(scanner: Scanner) -> Rule:
    access = _access(scanner, vocabulary.MQUEUE_ACCESS)
    said = arguments.conditions(scanner, "type", "label")
    if (kind := said.token("type")) and kind.text not in ("posix", "sysv"):
        raise scanner.unknown(kind, "queue type", ("posix", "sysv"))
    name = scanner.require("a queue name") if scanner.peek(_QUEUE_NAME) else None
    if name and not name.text.startswith("@"):
        implied = "posix" if name.text[0] == "/" else "sysv" if name.text.isdigit() else None
        if implied is None or (kind and kind.text != implied):
            message = f"{quoted(name.text)} cannot name this queue"
            help = "a posix queue is `/name` and a sysv queue is a number"
            raise scanner.error(name, "invalid-condition", message, help)
    return MqueueRule(
        access=access,
        type=said.text("type"),
        label=said.text("label"),
        name=name.text if name else None,
    )


def _io_uring(scanner: Scanner) -> Rule:
    access = _access(scanner, vocabulary.IO_URING_ACCESS)
    return IoUringRule(access=access, label=arguments.conditions(scanner, "label").text("label"))


def _change_profile(scanner: Scanner) -> Rule:
    mode = scanner.take_keyword("safe", "unsafe")
    program = take_path(scanner, "a program").text if mode or scanner.peek(PATH_START) else None
    target = scanner.require("a profile name").text if scanner.take_text("->") else None
    rule = ChangeProfileRule(program=program, target=target)
    return replace(rule, mode="safe" if mode == "safe" else "unsafe") if mode else rule


def _rlimit(scanner: Scanner) -> Rule:
    if not scanner.take_keyword("rlimit"):
        raise scanner.expected("`rlimit`")
    resource = scanner.require("a resource", NAME)
    if resource.text not in vocabulary.RLIMIT_UNITS:
        raise scanner.unknown(resource, "resource", vocabulary.RLIMIT_UNITS)
    scanner.require_text("<=")
    if scanner.take_keyword("infinity"):
        return RlimitRule(resource=resource.text, value="infinity")
    number = scanner.require("a number or `infinity`", _INTEGER)
    if not (-20 <= int(number.text) <= 19 if resource.text == "nice" else int(number.text) >= 0):
        raise scanner.error(number, "invalid-limit", f"{number.text} is out of range")
    unit = None if scanner.starts_line() else scanner.token(NAME)
    if unit and unit.text not in vocabulary.RLIMIT_UNITS[resource.text]:
        raise scanner.unknown(unit, "unit", vocabulary.RLIMIT_UNITS[resource.text])
    return RlimitRule(resource=resource.text, value=number.text + (unit.text if unit else ""))


_CLASSES: Mapping[str, Callable[[Scanner], Rule]] = {
    "all": lambda _: AllRule(),
    "capability": _capability,
    "change_profile": _change_profile,
    "dbus": _dbus,
    "io_uring": _io_uring,
    "link": link_rule,
    "mount": partial(mount_rule, operation="mount"),
    "mqueue": _mqueue,
    "network": network_rule,
    "pivot_root": pivot_root_rule,
    "ptrace": _ptrace,
    "remount": partial(mount_rule, operation="remount"),
    "set": _rlimit,
    "signal": _signal,
    "umount": partial(mount_rule, operation="umount"),
    "unix": unix_rule,
    "unmount": partial(mount_rule, operation="umount"),
    "userns": lambda scanner: UsernsRule(access=_access(scanner, vocabulary.USERNS_ACCESS)),
}
_KEYWORDS = (*_CLASSES, *_QUALIFIERS, "file", "include", "profile", "abi", "alias")


def rule_body(scanner: Scanner, deny: bool | None) -> Rule:
    """All between the qualifiers and the comma."""
    ahead = scanner.peek(NAME)
    keyword = ahead[0] if ahead else ""
    if keyword in _CLASSES:
        scanner.take(NAME)
        scanner.comments_allowed = keyword in ("capability", "link", "pivot_root")
        return _CLASSES[keyword](scanner)
    if scanner.take_keyword("file"):
        if scanner.peek(_END) or scanner.starts_line():
            return FileRule(letters="rwlkm", exec_mode="x" if deny else "ix")
        return file_rule(scanner, deny)
    if scanner.peek(PATH_START) or keyword in ("safe", "unsafe"):
        return file_rule(scanner, deny)
    if not ahead:
        raise scanner.expected("a rule", "a path starts with `/` or a variable")
    help = None if scanner.peek(_LEADING_LETTERS) else suggestion(keyword, _KEYWORDS)
    if not help and (scanner.peek(LEADING_PERMISSIONS) or scanner.peek(_LEADING_LETTERS)):
        return file_rule(scanner, deny)
    token = scanner.require("a rule", NAME)
    help = help or "a rule starts with a keyword or a path, and a profile with `profile NAME {`"
    raise scanner.error(token, "unknown-rule", f"unknown rule {quoted(keyword)}", help)


def rule(scanner: Scanner, start: int, said: Qualifiers, deny: bool) -> Rule:
    """A rule whose own qualifiers are `said`; `deny` also counts the blocks around it."""
    prefix = Token("", start, scanner.last_end)
    body = rule_body(scanner, deny)
    if said.who and not isinstance(body, FileRule):
        message = f"`{said.who}` applies only to file and link rules"
        raise scanner.error(prefix, "invalid-qualifier", message)
    if said is not _NO_QUALIFIERS and isinstance(body, RlimitRule):
        raise scanner.error(prefix, "invalid-qualifier", "`set rlimit` takes no qualifier")
    scanner.end_rule()
    if said.who and isinstance(body, FileRule):
        body = replace(body, who=said.who)
    if deny or said.audit or said.priority:
        body = replace(body, deny=deny, audit=said.audit, priority=said.priority or 0)
    return body.placed(source=scanner.source(start))
