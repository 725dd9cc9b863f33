"""AppArmor's glob syntax, read the way apparmor_parser reads it."""

import re

from stockade.policy.apparmor.limits import MAX_BRACE_DEPTH
from stockade.policy.apparmor.source import PolicyError, quoted
from stockade.policy.automata.expression import (
    ANY_BYTE,
    Choice,
    Expression,
    Item,
    Repeat,
    symbols,
)
from stockade.policy.automata.nodes import accepts, compile_expression
from stockade.policy.memory import memory

SLASH = symbols(b"/")
NOT_NUL = ANY_BYTE & ~1

ESCAPE = re.compile(r"\\(?:[0-3][0-7]{2}|[0-7]{1,2}|x[0-9a-fA-F]{1,2}|d[0-9]{1,3}|.)", re.DOTALL)
_TOKEN = re.compile(
    rf"(?P<text>[^\\*?\[\]{{}},]+)|(?P<escape>{ESCAPE.pattern})|(?P<stars>\*+)"
    r"|(?P<set>\[(?:\\.|[^\]\\])*+\])|.",
    re.DOTALL,
)
_NAMED_ESCAPES = {"a": 7, "e": 27, "f": 12, "n": 10, "r": 13, "t": 9}
_SPECIAL = "*?[]{}^,\\"


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def escape(text: str) -> str:
    """A pattern that matches `text` alone, also once it is written into a profile."""
    return "".join(
        f"\\{c}" if c in f'{_SPECIAL}"' else f"\\{ord(c):03o}" if c < " " else c for c in text
    )


def unescape(sequence: str) -> bytes:
    body = sequence[1:]
    if body[0] in "01234567":
        return bytes([int(body, 8)])
    if len(body) > 1:
        number = int(body[1:], 16 if body[0] == "x" else 10)
        return bytes([number]) if number < 256 else bytes([number // 10]) + encode(body[-1])
    return bytes([_NAMED_ESCAPES[body]]) if body in _NAMED_ESCAPES else encode(body)


def decode_plain_escapes(word: str) -> str:
    """Numeric escapes of ordinary characters are read first: `\\057` is a slash like any other."""

    def plain(match: re.Match[str]) -> str:
        char = chr(unescape(match[0])[0])
        ordinary = len(match[0]) > 2 and " " < char < "\x7f" and char not in f'{_SPECIAL}"'
        return char if ordinary else match[0]

    return ESCAPE.sub(plain, word) if "\\" in word else word


def collapse_slashes(path: str) -> str:
    """Doubled slashes count as one, except for a pair at the very start."""
    if "//" not in path:
        return path
    keep = 1 if path.startswith("//") and not path.startswith("///") else 0
    return path[:keep] + re.sub("//+", "/", path[keep:])


def _error(pattern: str, problem: str, help: str) -> PolicyError:
    return PolicyError("invalid-pattern", f"{problem} in {quoted(pattern)}", help, about=pattern)


def _character_set(pattern: str, body: str) -> int:
    if re.search(r"[*?]", ESCAPE.sub("", body)):
        raise _error(pattern, "wildcard inside `[]`", "write `\\*` or `\\?` for the character")
    # An escape does not take the special meaning from `^` or `-` here.
    members = b"".join(
        unescape(part) if part[0] == "\\" else encode(part)
        for part in re.findall(rf"{ESCAPE.pattern}|.", body, re.DOTALL)
    )
    negated = members.startswith(b"^")
    members = members[negated:]
    if not members:
        raise _error(pattern, "empty `[]`", "list at least one character")
    found = 0
    for index, member in enumerate(re.finditer(rb"(.)(?:-(.))?", members, re.DOTALL)):
        if index and member[1] == b"-":
            raise _error(pattern, "unfinished range", "put a literal `-` first in the brackets")
        low, high = sorted((member[1][0], (member[2] or member[1])[0]))
        found |= (2 << high) - (1 << low)
    return NOT_NUL & ~found if negated else found


@memory.remembered(16_384)
def parse_glob(pattern: str, anything: int = NOT_NUL) -> Expression:
    """`anything` is what `**` may match. Raises PolicyError."""
    memory.used += 1 + len(pattern) // 4
    name = anything & ~SLASH
    items: list[Item] = []
    open_groups: list[tuple[list[Item], list[Expression]]] = []
    after_slash = False
    for token in _TOKEN.finditer(pattern):
        kind, text = token.lastgroup, token[0]
        if kind == "text":
            items.append(encode(text))
        elif kind == "escape":
            items.append(unescape(text))
        elif kind == "stars":
            # Stars that are a whole path component, by their neighbours in the text, are not empty.
            if after_slash and pattern[token.end() : token.end() + 1] in ("", "/"):
                items.append(name)
            items.append(Repeat(anything if len(text) > 1 else name))
        elif kind == "set":
            items.append(_character_set(pattern, text[1:-1]))
        elif text == "?":
            items.append(name)
        elif text == "{":
            if len(open_groups) == MAX_BRACE_DEPTH:
                raise _error(pattern, "braces nested too deeply", "use fewer than 50 levels")
            open_groups.append((items, []))
            items = []
        elif text == "," and open_groups:
            open_groups[-1][1].append(tuple(items))
            items = []
        elif text == ",":
            items.append(b",")
        elif text == "}" and open_groups:
            outer, arms = open_groups.pop()
            if not arms:
                raise _error(pattern, "braces with one choice", "write `{a,b}`, or drop the braces")
            outer.append(Choice((*arms, tuple(items))))
            items = outer
        else:
            raise _error(pattern, f"unmatched `{text}`", f"write `\\{text}` for the character")
        after_slash = text.endswith("/")
    if open_groups:
        raise _error(pattern, "unmatched `{`", "close it with `}`, or write `\\{`")
    return tuple(items)


def matches(pattern: str, text: str) -> bool:
    return accepts(compile_expression(parse_glob(pattern)), encode(text))


def is_literal(pattern: str) -> bool:
    return all(isinstance(item, bytes) for item in parse_glob(pattern))


def split_leading_choice(pattern: str) -> tuple[list[str], str]:
    """For `{a,b}rest`, the text of each choice and the rest."""
    arms, depth, start = [], 0, 1
    for token in _TOKEN.finditer(pattern):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0 or (depth == 1 and token[0] == ","):
            arms.append(pattern[start : token.start()])
            start = token.end()
            if depth == 0:
                break
    return arms, pattern[start:]


def first_token(pattern: str) -> str:
    token = _TOKEN.match(pattern)
    return token[0] if token else ""
