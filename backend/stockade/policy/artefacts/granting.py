"""What a container needs in order to load policy into a namespace of its own."""

from collections.abc import Iterator
from dataclasses import replace

from stockade.policy.apparmor.globs import NOT_NUL, parse_glob
from stockade.policy.apparmor.policy import Profile
from stockade.policy.apparmor.rules import CapabilityRule, FileRule, Rule
from stockade.policy.apparmor.vocabulary import CAPABILITIES
from stockade.policy.artefacts.model import Note
from stockade.policy.artefacts.patterns import overlap
from stockade.policy.automata.expression import Choice, Expression, Item, Repeat

INTERFACE = "/sys/kernel/security/apparmor/"
_CAPABILITY = "mac_admin"
_GRANT = (
    CapabilityRule(names=(_CAPABILITY,)),
    FileRule(path=f"{INTERFACE}{{,**}}", letters="r"),
    FileRule(path=f"{INTERFACE}.{{load,replace,remove}}", letters="w"),
)
_GUARDS = (
    FileRule(deny=True, path=f"{INTERFACE}{{,[^.]*,[^.]*/**,.[^lr]*}}", letters="w"),
    # The same capability could otherwise switch the whole node to complain mode.
    FileRule(deny=True, path="/sys/module/apparmor/**", letters="w"),
)


def with_grant(profile: Profile, notes: list[Note]) -> Profile:
    """The profile with the grant added, and cut out of every deny rule that would undo it."""
    rules: list[Rule] = []
    for rule in profile.rules:
        rules += (remaining := _without_grant(rule) if rule.deny else [rule])
        if remaining != [rule]:
            message = f"this rule does not apply to `{_CAPABILITY}` or to `{INTERFACE}`"
            help = "loading policy needs them, and reaches only the container's own namespace"
            notes.append(Note("namespace-exception", "note", message, help, rule.source))
    top = max(rule.priority for rule in (*rules, *_GRANT))
    added = [replace(rule, priority=top) for rule in (*_GRANT, *_GUARDS)]
    return replace(profile, rules=(*rules, *added))


def _without_grant(rule: Rule) -> list[Rule]:
    if isinstance(rule, CapabilityRule):
        names = tuple(name for name in rule.names or CAPABILITIES if name != _CAPABILITY)
        return [replace(rule, names=names)] if names else []
    if not isinstance(rule, FileRule):
        return [rule]
    cut = "".join(letter for letter in rule.letters if letter in "rwa")
    if not cut or not overlap(rule.pattern, f"{INTERFACE}{{,**}}"):
        return [rule]
    kept = replace(rule, letters="".join(letter for letter in rule.letters if letter not in cut))
    outside = replace(rule, letters=cut, exec_mode=None, link_target=None, subset=False)
    parts: list[Rule] = [
        replace(outside, path=path) for path in paths_outside(rule.pattern, INTERFACE)
    ]
    return [kept, *parts] if kept.letters or kept.exec_mode else parts


def paths_outside(pattern: str, prefix: str) -> list[str]:
    """Patterns that together match what `pattern` does, except the paths that start with `prefix`.

    Such a path follows the prefix for some bytes, and then ends or takes another byte.
    """
    found: list[Expression] = []
    remainders = [parse_glob(pattern)]
    for length, byte in enumerate(prefix.encode()):
        followed = prefix.encode()[:length]
        steps = dict.fromkeys(step for rest in remainders for step in _first_steps(rest))
        remainders = [rest for symbols, rest in steps if symbols >> byte & 1]
        if length:  # every path starts with a slash
            found += [(followed,)] * ((0, ()) in steps)
            found += [(followed, other, *rest) for s, rest in steps if (other := s & ~(1 << byte))]
    return list(dict.fromkeys(map(_glob, found)))


def _first_steps(expression: Expression) -> Iterator[tuple[int, Expression]]:
    """Each set of first bytes with what must follow it; `(0, ())` if the text may end here."""
    pending, seen = [expression], set()
    while pending:
        expression = pending.pop()
        if expression in seen:
            continue
        seen.add(expression)
        if not expression:
            yield 0, ()
            continue
        first, rest = expression[0], expression[1:]
        if isinstance(first, Choice):
            pending += [arm + rest for arm in first.arms]
        elif isinstance(first, Repeat):
            yield first.symbols, expression
            pending.append(rest)
        elif isinstance(first, bytes):
            yield 1 << first[0], (first[1:], *rest) if first[1:] else rest
        else:
            yield first, rest


def _glob(expression: Expression) -> str:
    # Empty braces keep apart two slashes, which the parser would read as one.
    return "".join(map(_item, expression)).replace("//", "/{,}/").replace("//", "/{,}/")


def _item(item: Item) -> str:
    if isinstance(item, Choice):
        return f"{{{','.join(map(_glob, item.arms))}}}"
    if isinstance(item, Repeat):
        # In braces a star may be empty wherever it stands.
        return "{,**}" if item.symbols == NOT_NUL else "{,*}"
    if isinstance(item, bytes):
        return "".join(map(_byte, item))
    if item.bit_count() == 1:
        return _byte(item.bit_length() - 1)
    negated = item.bit_count() > 128
    members = [byte for byte in range(1, 256) if bool(item >> byte & 1) != negated]
    if not members:
        return "{?,/}"
    members.sort(key=lambda byte: (byte != ord("-"), byte == ord("^")))
    return f"[{'^' * negated}{''.join(map(_byte, members))}]"


def _byte(byte: int) -> str:
    plain = byte < 128 and (chr(byte).isalnum() or chr(byte) in "/._-")
    return chr(byte) if plain else f"\\{byte:03o}"
