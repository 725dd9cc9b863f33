"""What each offline command does. Every function prints its answer and gives the exit status."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import typer

from stockade.cli.offline import sarif, text
from stockade.cli.offline.files import Reader
from stockade.cli.offline.options import Format, Level, Status, Threshold
from stockade.cli.offline.remarks import Remark, check_remarks, diagnostic_remark
from stockade.policy import engine
from stockade.policy.analysis.results import GRADES, CheckResult
from stockade.policy.apparmor.source import Diagnostic, printable


def _print(lines: Iterable[str], *, errors: bool = False) -> None:
    for line in lines:
        typer.echo(printable(line), err=errors)


def _print_json(document: Mapping[str, object]) -> None:
    typer.echo(json.dumps(document, indent=2))


def _print_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    _print(text.in_full(map(diagnostic_remark, diagnostics)), errors=True)


def _print_for_tools(remarks: Sequence[Remark], style: Format, decided: bool) -> None:
    if style is Format.SARIF:
        _print_json(sarif.log(remarks, decided))
    else:
        _print(map(text.one_line, remarks))


@contextmanager
def reading(base: Path | None, includes: Sequence[Path] | None, as_json: bool) -> Iterator[Reader]:
    try:
        yield Reader(base, includes or [])
    except OSError as error:
        if error.filename is None:
            raise
        message = f"{error.filename}: {error.strerror}"
        _print([f"stockade: {message}"], errors=True)
        if as_json:
            _print_json({"error": message})
        raise typer.Exit(Status.UNUSABLE) from None


def _check_status(result: CheckResult, fail_on: Threshold) -> Status:
    if result.diagnostics:
        return Status.UNUSABLE
    failing = () if fail_on is Threshold.NEVER else GRADES[: list(Threshold).index(fail_on) + 1]
    fails = any(finding.severity in failing for finding in result.findings)
    broken = any(expectation.result != "met" for expectation in result.expectations)
    return Status.FAILS if fails or broken or not result.complete else Status.FINE


def check(
    reader: Reader,
    files: Sequence[str],
    host_files: Sequence[str],
    host_profile: str | None,
    fail_on: Threshold,
    style: Format,
    everything: bool,
) -> Status:
    hosts = [reader.document(name) for name in host_files]
    results = [engine.check(found, hosts, host_profile) for found in reader.documents(files)]
    errors = list(dict.fromkeys(error for result in results for error in result.diagnostics))
    complete = all(result.complete for result in results)
    if style is Format.JSON:
        profiles = [profile.to_json() for result in results for profile in result.profiles]
        diagnostics = [error.to_json() for error in errors]
        _print_json({"complete": complete, "diagnostics": diagnostics, "profiles": profiles})
    elif style is Format.TEXT:
        _print_diagnostics(errors)
        _print(text.check_report(results, everything or fail_on is Threshold.IMPLICIT))
    else:
        remarks = [*map(diagnostic_remark, errors), *check_remarks(results)]
        _print_for_tools(remarks, style, complete)
    return max((_check_status(result, fail_on) for result in results), default=Status.FINE)


def lint(reader: Reader, files: Sequence[str], fail_on: Level, style: Format) -> Status:
    results = [engine.lint(document) for document in reader.documents(files)]
    diagnostics = [found for result in results for found in result.diagnostics]
    undecided = any(found.code == "undecided" for found in diagnostics)
    if style is Format.JSON:
        _print_json({"files": [result.to_json() for result in results]})
    elif style is Format.TEXT:
        _print(text.lint_report(results))
    else:
        _print_for_tools([diagnostic_remark(found) for found in diagnostics], style, not undecided)
    failing = list(Level)[: list(Level).index(fail_on) + 1]
    fails = undecided or any(found.severity in failing for found in diagnostics)
    return Status.FAILS if fails else Status.FINE


def query(
    reader: Reader,
    file: str,
    paths: Sequence[str],
    profile: str | None,
    host_files: Sequence[str],
    as_json: bool,
) -> Status:
    hosts = [reader.document(name) for name in host_files]
    result = engine.query(reader.document(file), paths, profile, hosts)
    if as_json:
        _print_json(result.to_json())
    else:
        _print_diagnostics(result.diagnostics)
        _print(text.query_report(result))
    if result.profile is None:
        return Status.UNUSABLE
    return Status.FINE if result.paths else Status.FAILS


def diff(reader: Reader, old: str, new: str, exit_code: bool, as_json: bool) -> Status:
    result = engine.diff(reader.document(old), reader.document(new))
    if as_json:
        _print_json(result.to_json())
    elif result.diagnostics:
        _print_diagnostics(result.diagnostics)
    else:
        _print(text.diff_report(result))
    if result.diagnostics:
        return Status.UNUSABLE
    fails = not result.complete or (exit_code and not result.equivalent)
    return Status.FAILS if fails else Status.FINE


def fmt(reader: Reader, files: Sequence[str], write: bool, check: bool, as_json: bool) -> Status:
    results = [(document.name, engine.format(document)) for document in reader.documents(files)]
    for name, result in results:
        content = result.text.encode(errors="surrogateescape")
        if write and result.changed:
            Path(name).write_bytes(content)
        if as_json:
            continue
        if result.diagnostics:
            _print_diagnostics(result.diagnostics)
        elif not (write or check):
            typer.echo(content, nl=False)
        elif result.changed:
            _print([f"{'rewrote' if write else 'would rewrite'} {name}"])
    if as_json:
        _print_json({"files": [{"file": name, **result.to_json()} for name, result in results]})
    if any(result.diagnostics for _, result in results):
        return Status.UNUSABLE
    fails = check and any(result.changed for _, result in results)
    return Status.FAILS if fails else Status.FINE
