"""Places in policy text, and what is said about them."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from stockade.policy.records import Record

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True, slots=True)
class Span(Record):
    """Lines and columns start at 1, and the end is exclusive."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int


@dataclass(frozen=True, slots=True)
class Source(Span):
    text: str

    def part(self, text: str) -> Span:
        """Where `text` first stands in this source, or all of it."""
        offset = self.text.find(text)
        if offset < 0 or "\n" in text:
            return self
        breaks = self.text.count("\n", 0, offset)
        column = offset - self.text.rfind("\n", 0, offset) if breaks else self.column + offset
        return Span(self.file, self.line + breaks, column, self.line + breaks, column + len(text))


NOWHERE = Source("", 1, 1, 1, 1, "")


@dataclass(frozen=True, slots=True)
class TextEdit(Record):
    line: int
    column: int
    end_line: int
    end_column: int
    text: str


@dataclass(frozen=True, slots=True)
class Fix(Record):
    title: str
    edits: tuple[TextEdit, ...]


@dataclass(frozen=True, slots=True)
class Diagnostic(Span):
    severity: Severity
    code: str
    message: str
    help: str | None = None
    via: Source | None = None  # the document's include line, for a place inside an include
    fixes: tuple[Fix, ...] = ()


def diagnose(
    at: Span,
    code: str,
    message: str,
    help: str | None = None,
    *,
    severity: Severity = "error",
    via: Source | None = None,
    fixes: tuple[Fix, ...] = (),
) -> Diagnostic:
    place = (at.file, at.line, at.column, at.end_line, at.end_column)
    return Diagnostic(*place, severity, code, message, help, via, fixes)


class PolicyError(Exception):
    """A fault in policy text, raised by code that need not know where the text stands."""

    def __init__(self, code: str, message: str, help: str | None = None, about: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.help = help
        self.about = about  # the words to underline, if not the whole statement

    def at(self, source: Source, via: Source | None = None) -> Diagnostic:
        span = source.part(self.about) if self.about else source
        return diagnose(span, self.code, self.message, self.help, via=via)


class LimitError(PolicyError):
    """The text is past a limit, so nothing more of it is read."""

    def __init__(self, message: str) -> None:
        super().__init__("too-large", message)


def printable(text: str) -> str:
    """The text with nothing in it that a terminal would act on."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def quoted(text: str) -> str:
    return f"`{printable(text[:80])}{'…' if len(text) > 80 else ''}`"


def suggestion(word: str, choices: Iterable[str]) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word[:80].lower(), by_lower_case, n=1, cutoff=0.7)
    return f"did you mean {quoted(by_lower_case[close[0]])}?" if close else None
