"""The line that opens a profile or a hat."""

import re

from stockade.policy.apparmor.file_syntax import PATH_START
from stockade.policy.apparmor.rule_syntax import signal_name
from stockade.policy.apparmor.scanner import LIST_WORD, WORD, Scanner, Token
from stockade.policy.apparmor.source import quoted
from stockade.policy.apparmor.tree import Header
from stockade.policy.apparmor.vocabulary import (
    ERROR_NAMES,
    MODES,
    OPPOSITE_FLAGS,
    PLAIN_FLAGS,
    SIGNALS,
)

# A path opens a profile, and is no file rule, when one of these follows it.
HEADER_WITHOUT_KEYWORD = re.compile(
    rf'(?="?[/:@])(?:{WORD.pattern})(?:[ \t]+(?="?[/@])(?:{WORD.pattern}))?'
    r"(?:\s|#[^\n]*)*+(?:[{(+]|\w+[ \t]*=[ \t]*\()"
)
_XATTR_NAME = re.compile(r'[^\s"!,=()]+')
_IDENTITY = re.compile(r'[^\s"!,{}\\=]+|/.*')
_PATH_FLAGS = ("attach_disconnected.path", "attach_disconnected.ipc")


def _name(scanner: Scanner) -> str:
    token = scanner.require("a profile name")
    if token.text.startswith("{") or not token.text:
        raise scanner.error(token, "syntax", "expected a profile name")
    if token.text.startswith(":") and not re.match(r":[^:]+:(?://)?.", token.text):
        help = "a profile in a namespace is named `:namespace:profile`"
        raise scanner.error(token, "invalid-name", f"invalid name {quoted(token.text)}", help)
    return token.text


def _check_flag(scanner: Scanner, token: Token) -> None:
    name, has_value, value = token.text.partition("=")
    place = Token(value, token.end - len(value), token.end)
    if not has_value and name in PLAIN_FLAGS:
        return
    if name == "kill.signal":
        if signal_name(value) not in SIGNALS:
            raise scanner.unknown(place, "signal", SIGNALS)
    elif name == "error":
        if value.upper() not in ERROR_NAMES:
            raise scanner.unknown(place, "error", ERROR_NAMES)
    elif name not in _PATH_FLAGS or not has_value:
        raise scanner.unknown(token, "flag", PLAIN_FLAGS)


def _clash(first: str, second: str) -> bool:
    names = (first.partition("=")[0], second.partition("=")[0])
    if names[0] == names[1]:
        return first != second
    stems = {name.removesuffix(".path").removesuffix(".ipc") for name in names}
    return stems <= set(MODES) or any(stems == set(pair) for pair in OPPOSITE_FLAGS)


def _flags(scanner: Scanner) -> tuple[str, ...]:
    if scanner.take_keyword("flags"):
        scanner.require_text("=")
        scanner.require_text("(")
    elif not scanner.take_text("("):
        return ()
    flags: dict[str, None] = {}
    for token in scanner.word_list("a flag"):
        _check_flag(scanner, token)
        for earlier in flags:
            if _clash(earlier, token.text):
                message = f"{quoted(token.text)} contradicts {quoted(earlier)}"
                raise scanner.error(token, "conflicting-flags", message, "keep one of them")
        flags[token.text] = None
    return tuple(flags)


def _xattrs(scanner: Scanner) -> tuple[tuple[str, str | None], ...]:
    if not scanner.take_keyword("xattrs"):
        return ()
    scanner.require_text("=")
    scanner.require_text("(")
    found = []
    while not scanner.take_text(")"):
        name = scanner.require("an attribute name or `)`", _XATTR_NAME).text
        value = scanner.require("a value", LIST_WORD).text if scanner.take_text("=") else None
        found.append((name, value))
        scanner.take_text(",")
    return tuple(found)


def _identities(scanner: Scanner) -> tuple[str, ...]:
    found = []
    while scanner.take_text("+"):
        if not scanner.take_keyword("identities"):
            raise scanner.expected("`identities`")
        scanner.require_text("=")
        scanner.require_text("(")
        for token in scanner.word_list("an identity"):
            if not _IDENTITY.fullmatch(token.text):
                raise scanner.error(token, "invalid-name", f"invalid identity {quoted(token.text)}")
            found.append(token.text)
    return tuple(found)


def header(scanner: Scanner, keyword: str) -> Header:
    """All after the keyword, up to the opening brace."""
    name = _name(scanner)
    if keyword == "hat":
        return Header(name, keyword, flags=_flags(scanner))
    attachment = scanner.require("a path").text if scanner.peek(PATH_START) else None
    xattrs, identities = _xattrs(scanner), _identities(scanner)
    return Header(name, keyword, attachment, xattrs, _flags(scanner), identities)
