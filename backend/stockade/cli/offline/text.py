"""Answers as lines for people."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from stockade.cli.offline.remarks import Remark, diagnostic_remark
from stockade.policy.analysis.results import (
    GRADES,
    AccessChange,
    CheckResult,
    DiffResult,
    Finding,
    LintResult,
    ProfileCheck,
    QueryResult,
)
from stockade.policy.analysis.witnesses import Witness
from stockade.policy.apparmor.source import Source, Span

_SHOWN = 3  # of a finding's host rules and witnesses


def _place(at: Span) -> str:
    return f"{at.file}:{at.line}:{at.column}"


def _rule(source: Source) -> str:
    return " ".join(source.text.split())


def _cited(source: Source) -> str:
    return f"{_rule(source)}  ({source.file}:{source.line})"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _first_few(label: str, items: Sequence[str], limit: int | None) -> Iterator[str]:
    yield from (f"    {label}: {item}" for item in items[:limit])
    if limit and len(items) > limit:
        yield f"    {label}: {len(items) - limit} more"


def _examples(witnesses: Sequence[Witness]) -> list[str]:
    """Appending goes without saying beside writing."""
    writes = any(witness.get("permission") == "w" for witness in witnesses)
    return [str(w["text"]) for w in witnesses if not (writes and w.get("permission") == "a")]


def one_line(remark: Remark) -> str:
    return f"{_place(remark.place)}: {remark.level}: {remark.message} [{remark.code}]"


def in_full(remarks: Iterable[Remark]) -> Iterator[str]:
    for remark in remarks:
        yield one_line(remark)
        if remark.via:
            yield f"    included from {_place(remark.via)}"
        if remark.help:
            yield f"    help: {remark.help}"


def lint_report(results: Sequence[LintResult]) -> Iterator[str]:
    diagnostics = [found for result in results for found in result.diagnostics]
    yield from in_full(map(diagnostic_remark, diagnostics))
    counts = Counter(found.severity for found in diagnostics)
    found = [
        _count(counts[level], level) for level in ("error", "warning", "note") if counts[level]
    ]
    yield f"{_count(len(results), 'file')}: {', '.join(found) or 'no problems'}"


def _finding(finding: Finding, limit: int | None) -> Iterator[str]:
    yield f"{_place(finding.rule)}: {finding.severity}: {_rule(finding.rule)}"
    yield f"    {finding.summary}"
    if finding.via:
        yield f"    included from {_place(finding.via)}"
    yield from _first_few("host rule", [_cited(source) for source in finding.denied_by], limit)
    yield from _first_few("example", _examples(finding.witnesses), limit)


def _profile(profile: ProfileCheck, everything: bool) -> Iterator[str]:
    for grade in GRADES:
        findings = [finding for finding in profile.findings if finding.severity == grade]
        if everything or grade in ("blocked", "partial"):
            for finding in findings:
                yield from _finding(finding, None if everything else _SHOWN)
        elif grade == "broad":
            for finding in findings:
                example = finding.witnesses[0]["text"]
                yield f"{_place(finding.rule)}: broad: {_rule(finding.rule)}  ({example})"
    for expectation in profile.expectations:
        if expectation.result != "met":
            yield f"{_place(expectation.source)}: {expectation.result}: {expectation.source.text}"
            yield f"    {expectation.message}"
            yield from _first_few("decided by", list(map(_cited, expectation.decided_by)), _SHOWN)
    if not profile.complete:
        yield "undecided: the analysis ran out of its budget, so there may be more"


def _totals(results: Sequence[CheckResult]) -> str:
    profiles = [profile for result in results for profile in result.profiles]
    grades = Counter(finding.severity for result in results for finding in result.findings)
    outcomes = Counter(found.result for result in results for found in result.expectations)
    parts = [f"{grades[grade]} {grade}" for grade in GRADES if grades[grade]]
    if undecided := sum(not profile.complete for profile in profiles):
        parts.append(f"{_count(undecided, 'profile')} undecided")
    if unusable := sum(bool(result.diagnostics) for result in results):
        parts.append(f"{_count(unusable, 'file')} not checked")
    parts = parts or ["no conflicts"]
    parts += [f"{_count(number, 'expectation')} {outcome}" for outcome, number in outcomes.items()]
    return f"{_count(len(profiles), 'profile')}: {', '.join(parts)}"


def check_report(results: Sequence[CheckResult], everything: bool) -> Iterator[str]:
    profiles = [profile for result in results for profile in result.profiles]
    for profile in profiles:
        if lines := list(_profile(profile, everything)):
            yield from (f"profile {profile.name}", *lines, "")
    findings = sorted(
        (finding for profile in profiles for finding in profile.findings),
        key=lambda finding: GRADES.index(finding.severity),
    )
    advice = (
        f"{finding.severity}{' exec' if finding.kind == 'exec' else ''}: {finding.advice}"
        for finding in findings
        if everything or finding.severity != "implicit"
    )
    yield from dict.fromkeys(advice)
    if skipped := sorted({kind for profile in profiles for kind in profile.not_analysed}):
        yield f"not analysed: {', '.join(skipped)} rules, because the host has none"
    yield from (f"{r.file} holds no profile" for r in results if r.complete and not r.profiles)
    yield _totals(results)


def query_report(result: QueryResult) -> Iterator[str]:
    for path, answer in result.paths.items():
        yield f"{path}: owner {answer.owner or 'nothing'}, other {answer.other or 'nothing'}"
        for rule in answer.rules:
            yield f"    {'host ' if rule.layer == 'host' else ''}{rule.effect}: {_cited(rule)}"
        if not answer.rules:
            yield "    no rule matches"


def _change(sign: str, change: AccessChange) -> Iterator[str]:
    yield f"{sign} {change.summary}: {_cited(change.rule)}"
    yield from _first_few("example", _examples(change.witnesses), _SHOWN)
    label = "was denied by" if sign == "+" else "now denied by"
    yield from _first_few(label, list(map(_cited, change.because)), _SHOWN)


def diff_report(result: DiffResult) -> Iterator[str]:
    for profile in result.profiles:
        if profile.status == "unchanged":
            continue
        yield f"profile {profile.name} ({profile.status})"
        for sign, changes in (("+", profile.granted), ("-", profile.revoked)):
            yield from (line for change in changes for line in _change(sign, change))
        for setting in profile.settings:
            yield f"~ {setting.name}: {setting.old or 'none'} -> {setting.new or 'none'}"
        if not profile.complete:
            yield "undecided: the analysis ran out of its budget, so there may be more"
    if result.equivalent:
        yield "No change: both versions allow exactly the same accesses."
