"""Writing patterns back as policy text that apparmor_parser reads with the same meaning."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from stockade.policy.apparmor.globs import (
    collapse_slashes,
    first_token,
    matches,
    split_leading_choice,
)
from stockade.policy.apparmor.source import PolicyError, quoted

_PLAIN = re.compile(r"[\w/.*?:@&{\[][\w/.*?:@&+~^{}\[\]-]*(?:,[\w/.*?:@&+~^{}\[\]-]+)*", re.ASCII)
# apparmor_parser takes the longest possible string, so a backslash before the closing quote
# would let the string run on into the next rule.
_UNSAFE_IN_QUOTES = re.compile(r'\\[\\"\x00-\x1f]|\\.|["\x00-\x1f]', re.DOTALL)
_NO_PATH = "//"  # the kernel never asks about it
_MAX_SPELLINGS = 256


def quote(pattern: str) -> str:
    def octal(match: re.Match[str]) -> str:
        char = match[0][-1]
        return f"\\{ord(char):03o}" if char in '\\"' or char < " " else match[0]

    return f'"{_UNSAFE_IN_QUOTES.sub(octal, pattern)}"'


def word(pattern: str) -> str:
    """The pattern as one word, in quotes if it needs them."""
    return pattern if _PLAIN.fullmatch(pattern) else quote(pattern)


def list_word(pattern: str) -> str:
    """The same inside parentheses, where a comma separates."""
    return quote(pattern) if "," in pattern else word(pattern)


def access_list(access: Sequence[str]) -> str:
    return f"({', '.join(access)})" if access else ""


def condition(name: str, pattern: str | None) -> str:
    return "" if pattern is None else f"{name}={list_word(pattern)}"


def peer_list(*conditions: str) -> str:
    return f"peer=({join(*conditions)})" if any(conditions) else ""


def join(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)


def _without_root(pattern: str) -> str | None:
    """The pattern less the slash that starts each of its choices, if they all have one."""
    if pattern.startswith("/"):
        return pattern[1:]
    if not pattern.startswith("{"):
        return None
    arms, rest = split_leading_choice(pattern)
    shorter = [arm for arm in map(_without_root, arms) if arm is not None]
    return f"{{{','.join(shorter)}}}{rest}" if len(shorter) == len(arms) else None


def _spellings(pattern: str) -> Iterator[str]:
    pending = [pattern]
    while pending:
        pattern = pending.pop()
        first = first_token(pattern)
        rest = pattern[len(first) :]
        if (shorter := _without_root(pattern)) is not None:
            yield f"/{shorter}"
            continue
        yield _NO_PATH
        # `{,}` keeps slashes and stars that were not neighbours in the text apart.
        if first == "{":
            arms, rest = split_leading_choice(pattern)
            pending += [f"{arm}{{,}}{rest}" if arm else rest for arm in dict.fromkeys(arms)]
        elif first.startswith("*"):
            pending.append(rest)
            if len(first) > 1:
                yield f"/{{,}}{pattern}"
        elif first and matches(first, "/"):
            yield f"/{{,}}{rest}"


def rooted(path: str) -> list[str]:
    """Patterns that start with `/`, as a rule must, and together match the same paths.

    A variable with several values expands to `{/a,/b}`, which cannot be written in a rule.
    """
    if path.startswith("/"):
        return [path]
    found = list(islice(_spellings(collapse_slashes(path)), _MAX_SPELLINGS + 1))
    if len(found) > _MAX_SPELLINGS:
        message = f"{quoted(path)} can start in too many ways"
        raise PolicyError("invalid-pattern", message, "start it with `/`")
    return [spelling for spelling in dict.fromkeys(found) if spelling != _NO_PATH] or [_NO_PATH]
