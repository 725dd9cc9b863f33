"""Mount, remount, umount and pivot_root rules."""

import re
from typing import Literal

from stockade.policy.apparmor import arguments
from stockade.policy.apparmor.arguments import Condition
from stockade.policy.apparmor.file_syntax import PATH_START
from stockade.policy.apparmor.limits import MAX_OPTION_LISTS
from stockade.policy.apparmor.rules import MountRule, PivotRootRule
from stockade.policy.apparmor.scanner import QUOTED, Scanner, Token
from stockade.policy.apparmor.vocabulary import MOUNT_CLEARS, MOUNT_SETS, PROPAGATION

_OPERAND = re.compile(
    rf'{QUOTED.pattern}|(?!->|[#}}(=])(?:[^ \t\n"!,\\]++|\\[^\n]|,(?=[^ \t\n"!,]))++'
)
PROPAGATION_FLAGS = sum(MOUNT_SETS[word] for word in PROPAGATION)


def flags_of(words: tuple[str, ...]) -> tuple[int, int]:
    """The flags that these options set, and those that they clear."""
    sets = clears = 0
    for word in words:
        sets |= MOUNT_SETS.get(word, 0)
        clears |= MOUNT_CLEARS.get(word, 0)
    return sets, clears


def _options(scanner: Scanner, condition: Condition) -> tuple[str, ...]:
    for value in condition.values:
        if value.text not in MOUNT_SETS and value.text not in MOUNT_CLEARS:
            raise scanner.unknown(value, "mount option", [*MOUNT_SETS, *MOUNT_CLEARS])
    words = tuple(value.text for value in condition.values)
    sets, clears = flags_of(words)
    if condition.operator == "=" and sets & clears:
        help = "write `options in (...)` to allow either"
        raise scanner.error(condition.name, "invalid-condition", "opposite mount options", help)
    return words


def _refuse_impossible(scanner: Scanner, rule: MountRule, at: Token) -> None:
    """Each kind of mount takes only some of the conditions."""
    for words in rule.options:
        sets, _ = flags_of(words)
        problem = None
        if sets & PROPAGATION_FLAGS and rule.device is not None and rule.point is not None:
            problem = "a change of propagation has no source"
        elif sets == MOUNT_SETS["remount"] and rule.device is not None:
            problem = "a remount has no source"
        if problem:
            raise scanner.error(at, "invalid-condition", problem, "keep only `-> MOUNT_POINT`")


def mount_rule(scanner: Scanner, operation: Literal["mount", "remount", "umount"]) -> MountRule:
    said = arguments.conditions(scanner, "fstype", "vfstype", "options", "option")
    options = said.each("options", "option")
    if len(options) > MAX_OPTION_LISTS:
        message = f"more than {MAX_OPTION_LISTS} lists of options"
        raise scanner.error(options[-1].name, "too-large", message, "write several rules")
    first = scanner.token(_OPERAND)
    device, point = (first, None) if operation == "mount" else (None, first)
    if operation == "mount" and scanner.take_text("->"):
        point = scanner.require("a mount point", _OPERAND)
    rule = MountRule(
        operation=operation,
        fstypes=tuple(v.text for found in said.each("fstype", "vfstype") for v in found.values),
        options=tuple(_options(scanner, found) for found in options if found.operator == "="),
        options_in=tuple(_options(scanner, found) for found in options if found.operator == "in"),
        device=device.text if device else None,
        point=point.text if point else None,
    )
    if device:
        _refuse_impossible(scanner, rule, device)
    return rule


def pivot_root_rule(scanner: Scanner) -> PivotRootRule:
    old_root = arguments.conditions(scanner, "oldroot").text("oldroot")
    new_root = scanner.require("a path").text if scanner.peek(PATH_START) else None
    target = scanner.require("a profile name").text if scanner.take_text("->") else None
    return PivotRootRule(old_root=old_root, new_root=new_root, target=target)
