"""SARIF 2.1.0, for code scanning."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from stockade.cli.offline.remarks import Remark
from stockade.policy.apparmor.source import Fix, Span, TextEdit

Json = dict[str, object]


def _artifact(file: str) -> Json:
    path = Path(file)
    return {"uri": path.as_uri() if path.is_absolute() else quote(bytes(path))}


def _region(place: Span | TextEdit) -> Json:
    return {
        "startLine": place.line,
        "startColumn": place.column,
        "endLine": place.end_line,
        "endColumn": place.end_column,
    }


def _location(place: Span) -> Json:
    return {
        "physicalLocation": {"artifactLocation": _artifact(place.file), "region": _region(place)}
    }


def _fix(file: str, fix: Fix) -> Json:
    replacements = [
        {"deletedRegion": _region(edit), "insertedContent": {"text": edit.text}}
        for edit in fix.edits
    ]
    change = {"artifactLocation": _artifact(file), "replacements": replacements}
    return {"description": {"text": fix.title}, "artifactChanges": [change]}


def _result(remark: Remark) -> Json:
    # A result stands in the checked file, which is the one that a review shows.
    place = remark.via or remark.place
    related: list[tuple[str, Span]] = [(f"{why} {at.text}", at) for why, at in remark.related]
    if remark.via:
        related.insert(0, ("in the included file", remark.place))
    result: Json = {
        "ruleId": remark.code,
        "level": remark.level,
        "message": {"text": "\n".join(filter(None, (remark.message, remark.help)))},
        "locations": [_location(place)],
        "relatedLocations": [
            {"id": number, "message": {"text": message}, **_location(at)}
            for number, (message, at) in enumerate(related)
        ],
        "fixes": [_fix(place.file, fix) for fix in remark.fixes],
    }
    if remark.fingerprint:
        result["partialFingerprints"] = {"stockade/v1": remark.fingerprint}
    return result


def log(remarks: Sequence[Remark], decided: bool) -> Json:
    rules = [{"id": code} for code in dict.fromkeys(remark.code for remark in remarks)]
    run = {
        "tool": {"driver": {"name": "Stockade", "rules": rules}},
        "invocations": [{"executionSuccessful": decided}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(remark) for remark in remarks],
    }
    return {"version": "2.1.0", "runs": [run]}
