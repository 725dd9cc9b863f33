"""The tests of `if` blocks and boolean variables: their syntax and their value."""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from stockade.policy.apparmor.limits import MAX_NESTING
from stockade.policy.apparmor.scanner import QUOTED, Scanner
from stockade.policy.apparmor.source import PolicyError, quoted
from stockade.policy.apparmor.tree import Test
from stockade.policy.apparmor.variables import Variables

_VARIABLE = re.compile(r"[@$](?:\{[A-Za-z]\w*\}|[A-Za-z]\w*)", re.ASCII)
_OPERAND = re.compile(rf'{_VARIABLE.pattern}|{QUOTED.pattern}|[^\s"!,=<>(){{}}#]+')
_COMPARISON = re.compile(r"[=!<>]=|[<>]|in\b")
_NUMBER = re.compile(r"[+-]?[0-9]{1,18}")
_ORDERINGS: Mapping[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def parse_test(scanner: Scanner, depth: int = 0, joiner: str = "or") -> Test:
    def operand() -> Test:
        return parse_test(scanner, depth, "and") if joiner == "or" else _factor(scanner, depth)

    tests = [operand()]
    while scanner.take_keyword(joiner):
        tests.append(operand())
    return tests[0] if len(tests) == 1 else Test(joiner, tuple(tests))


def _factor(scanner: Scanner, depth: int) -> Test:
    negated = False
    while scanner.take_keyword("not"):
        negated = not negated
    test = _primary(scanner, depth)
    return Test("not", (test,)) if negated else test


def _primary(scanner: Scanner, depth: int) -> Test:
    if depth < MAX_NESTING and scanner.take_text("("):
        test = parse_test(scanner, depth + 1)
        scanner.require_text(")")
        return test
    if scanner.take_keyword("defined"):
        return Test("defined", words=(scanner.require("a variable", _VARIABLE).text,))
    left = scanner.require("a condition", _OPERAND)
    if not scanner.starts_line() and (comparison := scanner.take(_COMPARISON)):
        return Test(comparison[0], words=(left.text, scanner.require("a value", _OPERAND).text))
    if left.text.lower() in ("true", "false"):
        return Test(left.text.lower())
    if not left.text.startswith("$"):
        help = "use `true`, `false`, `$name`, `defined @{name}` or a comparison"
        raise scanner.error(left, "syntax", f"{quoted(left.text)} is not a condition", help)
    return Test("boolean", words=(left.text,))


def _name(variable: str) -> str:
    return variable[1:].strip("{}")


def _values(word: str, variables: Variables) -> set[str]:
    is_variable = word.startswith("@") and _VARIABLE.fullmatch(word)
    return set(variables.values(_name(word))) if is_variable else {word}


def _compare(test: Test, variables: Variables) -> bool:
    left, right = (_values(word, variables) for word in test.words)
    if test.operator == "in":
        return left <= right
    if test.operator in ("==", "!="):
        return (left == right) == (test.operator == "==")
    numeric = [len(side) == 1 and bool(_NUMBER.fullmatch(min(side))) for side in (left, right)]
    if all(numeric):
        return _ORDERINGS[test.operator](int(min(left)), int(min(right)))
    if any(numeric):
        raise PolicyError("invalid-condition", "a number can be compared only with a number")
    return _ORDERINGS[test.operator](sorted(left), sorted(right))


def evaluate(test: Test, variables: Variables) -> bool:
    # Every operand is evaluated, so that an undefined name is an error wherever it stands.
    results = [evaluate(part, variables) for part in test.tests]
    match test.operator:
        case "true" | "false":
            return test.operator == "true"
        case "and":
            return all(results)
        case "or":
            return any(results)
        case "not":
            return not results[0]
        case "defined":
            return variables.is_defined(_name(test.words[0]), boolean=test.words[0][0] == "$")
        case "boolean":
            return variables.boolean(_name(test.words[0]), written=test.words[0])
    return _compare(test, variables)
