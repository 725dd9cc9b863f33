"""The parts that most rule classes share: an access list, `name=value` pairs and a peer."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from stockade.policy.apparmor.scanner import LIST_WORD, NAME, Scanner, Token
from stockade.policy.apparmor.source import quoted

CONDITION = re.compile(r"[A-Za-z]\w*(?=[ \t]*:?=|[ \t]+in[ \t]*\()", re.ASCII)
_EQUALS = re.compile(r":?=")


@dataclass(slots=True)
class Condition:
    name: Token
    operator: str  # "=" or "in"
    values: list[Token]


@dataclass(slots=True)
class Conditions:
    scanner: Scanner
    found: list[Condition] = field(default_factory=list)

    def each(self, *names: str) -> list[Condition]:
        return [condition for condition in self.found if condition.name.text in names]

    def token(self, name: str) -> Token | None:
        """The value of a condition that takes one value, once."""
        same = self.each(name)
        if not same:
            return None
        last = same[-1]
        if len(same) > 1 or len(last.values) > 1 or last.operator == "in":
            message = f"`{name}` takes a single value"
            raise self.scanner.error(
                last.name, "invalid-condition", message, "use `{a,b}` for a choice"
            )
        return last.values[0]

    def text(self, name: str) -> str | None:
        token = self.token(name)
        return token.text if token else None


def access(scanner: Scanner, table: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    if scanner.take_text("("):
        tokens = scanner.word_list("a permission")
    elif not scanner.peek(CONDITION) and (name := scanner.peek(NAME)) and name[0] in table:
        tokens = [scanner.require("a permission", NAME)]
    else:
        return ()
    for token in tokens:
        if token.text not in table:
            raise scanner.unknown(token, "permission", table)
    return tuple(dict.fromkeys(name for token in tokens for name in table[token.text]))


def refuse_stray_word(scanner: Scanner, table: Collection[str]) -> None:
    """A word where a rule should end is most often a misspelt permission."""
    if scanner.starts_line() or scanner.peek(CONDITION) or not (word := scanner.token(NAME)):
        return
    if word.text in table:
        message = f"{quoted(word.text)} cannot stand here"
        raise scanner.error(word, "syntax", message, "list permissions first, as in `(a, b)`")
    raise scanner.unknown(word, "permission", table)


def conditions(scanner: Scanner, *names: str, stop_at_peer: bool = False) -> Conditions:
    result = Conditions(scanner)
    while (ahead := scanner.peek(CONDITION)) and not (stop_at_peer and ahead[0] == "peer"):
        if ahead[0] == "priority" and scanner.starts_line():
            break
        name = scanner.require("a condition", CONDITION)
        if name.text not in names:
            raise scanner.unknown(name, "condition", names)
        operator = "=" if scanner.take(_EQUALS) else scanner.require("`in`", NAME).text
        if scanner.take_text("("):
            values = scanner.word_list("a value")
        elif scanner.starts_line():
            raise scanner.expected("a value")
        else:
            values = [scanner.require("a value")]
        result.found.append(Condition(name, operator, values))
    return result


def peer_conditions(scanner: Scanner, *names: str) -> Conditions:
    result = Conditions(scanner)
    if not scanner.take_keyword("peer"):
        return result
    example = f"write `peer=({names[0]}=...)`"
    scanner.require_text("=", example)
    scanner.require_text("(", example)
    while not (result.found and scanner.take_text(")")):
        name = scanner.require("a condition or `)`", NAME)
        if name.text not in names:
            raise scanner.unknown(name, "condition", names)
        scanner.require("`=`", _EQUALS)
        if scanner.take_text("("):
            values = scanner.word_list("a value")
        else:
            values = [scanner.require("a value", LIST_WORD)]
        result.found.append(Condition(name, "=", values))
        scanner.take_text(",")
    return result
