"""Variables and how apparmor_parser substitutes them."""

import re
from collections.abc import Mapping
from hashlib import sha256

from stockade.policy.apparmor.limits import (
    MAX_EXPANDED_LENGTH,
    MAX_NESTING,
    MAX_PATTERN_LENGTH,
    MAX_VARIABLE_VALUES,
)
from stockade.policy.apparmor.policy import Variable
from stockade.policy.apparmor.source import LimitError, PolicyError, Source, quoted, suggestion
from stockade.policy.apparmor.tree import Assignment

_REFERENCE = re.compile(r"\\.|@\{([A-Za-z]\w*)\}", re.ASCII | re.DOTALL)
_BUILT_IN = re.compile("profile_name|attach_path|exec_path")
_MALFORMED = re.compile(r"@\{\w*\}", re.ASCII)


def _next_reference(text: str, start: int = 0) -> re.Match[str] | None:
    return next((match for match in _REFERENCE.finditer(text, start) if match[1]), None)


class Variables:
    def __init__(self) -> None:
        self._written: dict[str, tuple[str, ...]] = {}
        self._booleans: dict[str, bool] = {}
        self._definitions: dict[str, list[Source]] = {}
        self._built_in: Mapping[str, str] = {}
        self._expanded: dict[str, tuple[str, ...]] = {}
        self._digest: bytes | None = None
        self._use_built_in = False
        self._in_progress: list[str] = []
        self.length_left = MAX_EXPANDED_LENGTH
        self.counted: set[object] = set()  # included rules, whose length counts once

    def assign(self, assignment: Assignment, boolean: bool | None = None) -> None:
        name, operator = assignment.name, assignment.operator
        shown = f"@{{{name}}}" if boolean is None else f"${name}"
        earlier = self._definitions.get(name)
        if name == "profile_name":
            raise PolicyError("variable-redefined", f"`{shown}` is built in")
        if earlier and (operator == "=" or (boolean is None) != (name in self._written)):
            where = f"it was defined in {quoted(earlier[0].file)}, line {earlier[0].line}"
            help = f"{where}; `+=` adds values" if boolean is None else where
            raise PolicyError("variable-redefined", f"`{shown}` is already defined", help)
        if operator == "+=" and (not earlier or boolean is not None):
            raise PolicyError(
                "undefined-variable", f"cannot add to `{shown}`", "define it with `=`"
            )
        if earlier and operator == "?=":
            return
        self._definitions.setdefault(name, []).append(assignment.source)
        self._expanded.clear()
        self._digest = None
        if boolean is not None:
            self._booleans[name] = boolean
            return
        kept = self._written[name] if operator == "+=" else ()
        self._written[name] = kept + assignment.values
        self._check_count(name, len(self._written[name]))

    def enter_profile(self, built_in: Mapping[str, str]) -> None:
        """Set `profile_name` and the like. A variable of the document wins over them."""
        self._built_in = built_in
        if self._digest is None:
            written = ascii(self._written)
            self._digest = sha256(written.encode()).digest()
            self._use_built_in = bool(_BUILT_IN.search(written))
        if self._use_built_in:
            self._expanded.clear()

    def meaning_in(self, text: str) -> bytes:
        """Equal for two profiles in which the text is sure to expand alike."""
        if "@" not in text and "\\" not in text:
            return b""
        assert self._digest  # a profile was entered
        if self._use_built_in or "\\" in text or _BUILT_IN.search(text):
            return self._digest + ascii(self._built_in).encode()
        return self._digest

    def is_defined(self, name: str, boolean: bool) -> bool:
        return name in (self._booleans if boolean else self._written)

    def boolean(self, name: str, written: str) -> bool:
        if name not in self._booleans:
            message = f"{quoted(written)} is not defined"
            help = f"set it before the first profile, as in `${name} = true`"
            raise PolicyError("undefined-variable", message, help, about=written)
        return self._booleans[name]

    def values(self, name: str) -> tuple[str, ...]:
        """Every value, with the variables inside it multiplied out."""
        if name in self._expanded:
            return self._expanded[name]
        if name not in self._written:
            if name in self._built_in:
                return (self._built_in[name],)
            raise self._undefined(name)
        if name in self._in_progress:
            raise PolicyError("variable-cycle", f"`@{{{name}}}` is defined through itself")
        if len(self._in_progress) == MAX_NESTING:
            raise LimitError(f"variables are nested more than {MAX_NESTING} deep")
        self._in_progress.append(name)
        try:
            self._expanded[name] = self._multiply_out(name)
        finally:
            self._in_progress.pop()
        return self._expanded[name]

    def _multiply_out(self, name: str) -> tuple[str, ...]:
        done: set[str] = set()
        pending = list(self._written[name])
        while pending:
            text = pending.pop()
            self.spend(len(text) + 16, len(text))
            if reference := _next_reference(text):
                before, after = text[: reference.start()], text[reference.end() :]
                values = self.values(reference[1])
                self.spend(len(text) * len(values) + sum(map(len, values)))
                pending += [before + value + after for value in values]
            else:
                done.add(text)
            self._check_count(name, len(done) + len(pending))
        return tuple(sorted(done))

    def expand(self, text: str) -> str:
        """One value is pasted in. Several become `{a,b}`, less slashes that touch a slash."""
        while "@{" in text and (reference := _next_reference(text)):
            before, after = text[: reference.start()], text[reference.end() :]
            values = self.values(reference[1])
            if len(values) > 1:
                if before.endswith("/"):
                    values = tuple(value.lstrip("/") for value in values)
                if after.startswith("/"):
                    values = tuple(value.rstrip("/") for value in values)
                values = (f"{{{','.join(values)}}}",)
            text = before + values[0] + after
            self.spend(len(text), len(text))
        if "@{" in text and (malformed := _MALFORMED.search(text)):
            message = f"{quoted(malformed[0])} is not a variable name"
            raise PolicyError("syntax", message, "a name starts with a letter", about=malformed[0])
        self.spend(len(text), len(text))
        return text

    def summary(self) -> dict[str, Variable]:
        names = {name: f"@{{{name}}}" for name in self._written}
        names |= {name: f"${name}" for name in self._booleans}
        return {
            shown: Variable(
                shown,
                self._written.get(name) or (str(self._booleans[name]).lower(),),
                tuple(self._definitions[name]),
            )
            for name, shown in names.items()
        }

    def _undefined(self, name: str) -> PolicyError:
        shown = f"@{{{name}}}"
        help = suggestion(shown, [f"@{{{known}}}" for known in list(self._written)[:500]])
        if name in ("PROC", "HOME", "sys", "run", "pid", "pids", "multiarch", "etc_ro"):
            help = "put `include <tunables/global>` before the first profile"
        return PolicyError("undefined-variable", f"{quoted(shown)} is not defined", help, shown)

    def _check_count(self, name: str, count: int) -> None:
        if count > MAX_VARIABLE_VALUES:
            raise LimitError(f"`@{{{name}}}` has more than {MAX_VARIABLE_VALUES:,} values")

    def spend(self, work: int, length: int = 0) -> None:
        self.length_left -= work
        if length > MAX_PATTERN_LENGTH:
            raise LimitError(f"a pattern is longer than {MAX_PATTERN_LENGTH:,} characters")
        if self.length_left < 0:
            raise LimitError(f"the patterns expand to over {MAX_EXPANDED_LENGTH:,} characters")
