"""What the engine answers. The JSON keys are a public contract."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from stockade.policy.analysis.witnesses import Witness
from stockade.policy.apparmor.policy import IncludeUse, Variable
from stockade.policy.apparmor.source import Diagnostic, Fix, Source
from stockade.policy.apparmor.tree import ProfileKind
from stockade.policy.records import JSON_CLASS, Record

Grade = Literal["blocked", "partial", "broad", "implicit"]
GRADES: tuple[Grade, ...] = ("blocked", "partial", "broad", "implicit")  # worst first


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding(Record):
    kind: str = field(metadata=JSON_CLASS)
    severity: Grade
    rule: Source
    via: Source | None
    denied_by: tuple[Source, ...]
    hosts: tuple[str, ...]
    permissions: tuple[str, ...]
    witnesses: tuple[Witness, ...]
    summary: str
    advice: str
    fingerprint: str
    fixes: tuple[Fix, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Expectation(Record):
    source: Source
    expect: Literal["allow", "deny"]
    result: Literal["met", "broken", "undecided"]
    message: str
    witness: Witness | None = None
    decided_by: tuple[Source, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class ProfileCheck(Record):
    file: str
    name: str
    complete: bool
    not_analysed: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    expectations: tuple[Expectation, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckResult(Record):
    file: str
    complete: bool
    diagnostics: tuple[Diagnostic, ...] = ()
    profiles: tuple[ProfileCheck, ...] = ()

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for profile in self.profiles for finding in profile.findings)

    @property
    def expectations(self) -> tuple[Expectation, ...]:
        return tuple(found for profile in self.profiles for found in profile.expectations)


@dataclass(frozen=True, slots=True, kw_only=True)
class DeclaredProfile(Record):
    name: str
    kind: ProfileKind
    attachment: str | None
    flags: tuple[str, ...]
    source: Source


@dataclass(frozen=True, slots=True, kw_only=True)
class LintResult(Record):
    file: str
    ok: bool
    diagnostics: tuple[Diagnostic, ...]
    profiles: tuple[DeclaredProfile, ...]
    includes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class MatchingRule(Source):
    effect: Literal["allow", "deny"]
    layer: Literal["container", "host"]


@dataclass(frozen=True, slots=True, kw_only=True)
class PathAnswer(Record):
    owner: str
    other: str
    rules: tuple[MatchingRule, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class QueryResult(Record):
    profile: str | None
    diagnostics: tuple[Diagnostic, ...] = ()
    paths: Mapping[str, PathAnswer] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class AccessChange(Record):
    kind: str = field(metadata=JSON_CLASS)
    rule: Source
    via: Source | None
    permissions: tuple[str, ...]
    witnesses: tuple[Witness, ...]
    summary: str
    because: tuple[Source, ...]


@dataclass(frozen=True, slots=True)
class SettingChange(Record):
    name: str
    old: str | None
    new: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class ProfileDiff(Record):
    name: str
    status: Literal["added", "removed", "changed", "unchanged"]
    complete: bool
    not_analysed: tuple[str, ...] = ()
    granted: tuple[AccessChange, ...]
    revoked: tuple[AccessChange, ...]
    settings: tuple[SettingChange, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class DiffResult(Record):
    complete: bool
    equivalent: bool
    diagnostics: tuple[Diagnostic, ...] = ()
    profiles: tuple[ProfileDiff, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Symbols(Record):
    variables: tuple[Variable, ...]
    includes: tuple[IncludeUse, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class FormatResult(Record):
    text: str
    changed: bool
    diagnostics: tuple[Diagnostic, ...] = ()
