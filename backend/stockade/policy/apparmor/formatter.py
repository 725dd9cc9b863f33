"""Printing a tree back: one statement a line, even indentation, and every word and comment kept."""

import re
from collections.abc import Sequence

from stockade.policy.apparmor.scanner import QUOTED
from stockade.policy.apparmor.source import Source
from stockade.policy.apparmor.tree import Block, Branch, Comment, Statement

_INDENT = "  "
_SPACING = re.compile(rf"{QUOTED.pattern}|\\.|(?<=[ \t])#.*|(?P<gap>[ \t]+)(?P<comma>,$)?")


def _tidy(line: str) -> str:
    def one_space(match: re.Match[str]) -> str:
        return match["comma"] or " " if match["gap"] else match[0]

    # The line's own end is a gap too, unless a backslash makes it part of a word.
    tidy = _SPACING.sub(one_space, line.lstrip(" \t"))
    return tidy if tidy.endswith("\\ ") else tidy.rstrip(" \t")


class _Printer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.previous: Source | None = None
        self.after_opening = False

    def block(self, statements: Sequence[Statement], depth: int) -> None:
        for statement in statements:
            source = statement.source
            if isinstance(statement, Comment):
                self._comment(source, depth)
            elif isinstance(statement, Block):
                self._block(statement, depth)
            else:
                self._statement(source, depth)

    def _space_before(self, source: Source) -> None:
        if self.previous and source.line > self.previous.end_line + 1 and not self.after_opening:
            self.lines.append("")
        self.previous, self.after_opening = source, False

    def _comment(self, source: Source, depth: int) -> None:
        if self.previous and self.previous.end_line == source.line:
            self.lines[-1] += f"  {source.text}"
        else:
            self._space_before(source)
            self.lines.append(_INDENT * depth + source.text)

    def _statement(self, source: Source, depth: int) -> None:
        self._space_before(source)
        first, *rest = map(_tidy, source.text.split("\n"))
        self.lines += [
            _INDENT * depth + first,
            *(_INDENT * (depth + 2) + line for line in rest if line),
        ]

    def _block(self, block: Block, depth: int) -> None:
        continues = isinstance(block.head, Branch) and block.head.continues
        if continues and self.lines[-1].strip() == "}" and "\n" not in block.source.text:
            self.lines[-1] += f" {_tidy(block.source.text)}"
            self.previous = block.source
        else:
            self._statement(block.source, depth)
        self.lines[-1] += " {" if block.source.text else "{"
        self.after_opening = True
        self.block(block.body, depth + 1)
        self.lines.append(_INDENT * depth + "}")
        self.previous, self.after_opening = block.closing, False


def format_statements(statements: Sequence[Statement]) -> str:
    printer = _Printer()
    printer.block(statements, 0)
    return "".join(f"{line}\n" for line in printer.lines)
