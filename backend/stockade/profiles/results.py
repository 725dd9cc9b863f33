"""The engine's answers as the API describes them. Lines and columns start at 1."""

from typing import Literal

from pydantic import Field

from stockade.core.schemas import Output

Severity = Literal["blocked", "partial", "broad", "implicit"]
Level = Literal["error", "warning", "note"]
Witness = dict[str, str | bool | int]


class Range(Output):
    line: int
    column: int
    end_line: int
    end_column: int


class Span(Range):
    file: str = Field(description="The profile's name, or a path in its library.")


class Source(Span):
    text: str


class Edit(Range):
    text: str


class Fix(Output):
    title: str
    edits: list[Edit]


class Diagnostic(Span):
    severity: Level
    code: str
    message: str
    help: str | None
    via: Source | None = Field(description="The include line, when the span is in an include.")
    fixes: list[Fix]


class Finding(Output):
    kind: str = Field(alias="class")
    severity: Severity
    rule: Source
    via: Source | None
    denied_by: list[Source] = Field(description="Empty when nothing in the host allows it.")
    hosts: list[str]
    permissions: list[str]
    witnesses: list[Witness] = Field(description="Each has a `text` for people.")
    summary: str
    advice: str
    fingerprint: str
    fixes: list[Fix]


class Expectation(Output):
    source: Source
    expect: Literal["allow", "deny"]
    result: Literal["met", "broken", "undecided"]
    message: str
    witness: Witness | None
    decided_by: list[Source]


class CheckedProfile(Output):
    name: str
    complete: bool
    not_analysed: list[str]
    findings: list[Finding]
    expectations: list[Expectation]


class Check(Output):
    complete: bool = Field(description="False is undecided or unusable, and never clean.")
    diagnostics: list[Diagnostic]
    profiles: list[CheckedProfile]


class SeverityCounts(Output):
    blocked: int = 0
    partial: int = 0
    broad: int = 0
    implicit: int = 0


class DecidingRule(Source):
    effect: Literal["allow", "deny"]
    layer: Literal["container", "host"]


class PathAnswer(Output):
    owner: str
    other: str
    rules: list[DecidingRule]


class QueryAnswer(Output):
    profile: str | None
    diagnostics: list[Diagnostic]
    paths: dict[str, PathAnswer]


class AccessChange(Output):
    kind: str = Field(alias="class")
    rule: Source
    via: Source | None
    permissions: list[str]
    witnesses: list[Witness]
    summary: str
    because: list[Source]


class SettingChange(Output):
    name: str
    old: str | None
    new: str | None


class ProfileDiff(Output):
    name: str
    status: Literal["added", "removed", "changed", "unchanged"]
    complete: bool
    not_analysed: list[str]
    granted: list[AccessChange]
    revoked: list[AccessChange]
    settings: list[SettingChange]


class AccessDiff(Output):
    complete: bool
    equivalent: bool
    diagnostics: list[Diagnostic]
    profiles: list[ProfileDiff]


class Variable(Output):
    name: str
    values: list[str]
    definitions: list[Source]


class IncludeLink(Output):
    span: Span
    files: list[str]


class Symbols(Output):
    variables: list[Variable]
    includes: list[IncludeLink]


class Formatted(Output):
    text: str
    changed: bool
    diagnostics: list[Diagnostic]


class Note(Output):
    severity: Level
    code: str
    message: str
    help: str | None = None
    source: Source | None = None
