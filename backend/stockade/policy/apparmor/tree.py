"""Policy text as written: every statement in order, with its place."""

from dataclasses import dataclass
from typing import Literal

from stockade.policy.apparmor.rules import Rule, Who
from stockade.policy.apparmor.source import Diagnostic, Source

ProfileKind = Literal["profile", "child", "hat"]


@dataclass(frozen=True, slots=True)
class Comment:
    source: Source


@dataclass(frozen=True, slots=True)
class Include:
    source: Source
    path: str
    searched: bool  # written `<path>`
    optional: bool


@dataclass(frozen=True, slots=True)
class Abi:
    source: Source
    path: str
    searched: bool


@dataclass(frozen=True, slots=True)
class Alias:
    source: Source
    prefix: str
    replacement: str


@dataclass(frozen=True, slots=True)
class Test:
    """A condition. The operands of `and`, `or` and `not` are tests; all others are words."""

    operator: str
    tests: tuple["Test", ...] = ()
    words: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Assignment:
    source: Source
    name: str
    operator: str
    values: tuple[str, ...] = ()
    test: Test | None = None  # for a boolean


@dataclass(frozen=True, slots=True)
class Qualifiers:
    priority: int | None = None
    audit: bool = False
    effect: str | None = None  # "allow" or "deny"
    who: Who | None = None


@dataclass(frozen=True, slots=True)
class Header:
    name: str
    keyword: str  # "profile", "hat" or none
    attachment: str | None = None
    xattrs: tuple[tuple[str, str | None], ...] = ()
    flags: tuple[str, ...] = ()
    identities: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Branch:
    test: Test | None  # None for the last `else`
    continues: bool  # it starts with `else`


@dataclass(frozen=True, slots=True)
class Block:
    source: Source  # all before the opening brace
    head: Header | Qualifiers | Branch
    body: tuple["Statement", ...]
    closing: Source


Statement = Comment | Include | Abi | Alias | Assignment | Block | Rule


@dataclass(frozen=True, slots=True)
class Tree:
    statements: tuple[Statement, ...]
    errors: tuple[Diagnostic, ...]  # a statement with an error is left out
