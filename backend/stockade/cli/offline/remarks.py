"""Diagnostics, findings and expectations in one form, for output that lists them by place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stockade.policy.analysis.results import CheckResult, Expectation, Finding, ProfileCheck
from stockade.policy.apparmor.source import Diagnostic, Fix, Severity, Source, Span

_LEVELS: dict[str, Severity] = {
    "blocked": "error",
    "partial": "warning",
    "broad": "note",
    "implicit": "note",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Remark:
    place: Span
    level: Severity
    code: str
    message: str
    help: str | None = None
    via: Source | None = None
    related: tuple[tuple[str, Source], ...] = ()
    fixes: tuple[Fix, ...] = ()
    fingerprint: str | None = None


def diagnostic_remark(found: Diagnostic) -> Remark:
    return Remark(
        place=found,
        level=found.severity,
        code=found.code,
        message=found.message,
        help=found.help,
        via=found.via,
        fixes=found.fixes,
    )


def _finding_remark(profile: ProfileCheck, finding: Finding) -> Remark:
    example = finding.witnesses[0]["text"]
    return Remark(
        place=finding.rule,
        level=_LEVELS[finding.severity],
        code=f"{finding.kind}-{finding.severity}",
        message=f"{profile.name}: {finding.summary} For example: {example}",
        help=finding.advice,
        via=finding.via,
        related=tuple(("denied by", source) for source in finding.denied_by),
        fixes=finding.fixes,
        fingerprint=finding.fingerprint,
    )


def _expectation_remark(profile: ProfileCheck, expectation: Expectation) -> Remark:
    return Remark(
        place=expectation.source,
        level="error",
        code=f"expectation-{expectation.result}",
        message=f"{profile.name}: {expectation.message}",
        related=tuple(("decided by", source) for source in expectation.decided_by),
    )


def check_remarks(results: Sequence[CheckResult]) -> Iterator[Remark]:
    for result in results:
        if result.complete and not result.profiles:
            start = Span(result.file, 1, 1, 1, 1)
            message = "the file holds no profile"
            yield Remark(place=start, level="warning", code="no-profile", message=message)
    for profile in (profile for result in results for profile in result.profiles):
        yield from (_finding_remark(profile, finding) for finding in profile.findings)
        unmet = (found for found in profile.expectations if found.result != "met")
        yield from (_expectation_remark(profile, expectation) for expectation in unmet)
        start = Span(profile.file, 1, 1, 1, 1)
        if not profile.complete:
            message = f"{profile.name}: the analysis ran out of its budget; there may be more"
            yield Remark(place=start, level="error", code="undecided", message=message)
        if profile.not_analysed:
            message = f"{profile.name}: not analysed: {', '.join(profile.not_analysed)} rules"
            yield Remark(place=start, level="note", code="not-analysed", message=message)
