"""Random file rules, and a slow and obvious reading of them that shares no engine code."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import product

from hypothesis import strategies as st

LETTERS = "rwaklmx"


def _canonical(path):
    return all(part not in ("", ".", "..") for part in path.removesuffix("/").split("/")[1:])


PATHS = [
    path
    for length in range(4)
    for path in ("/" + "".join(chars) for chars in product("abc/", repeat=length))
    if _canonical(path)
]
TARGETS = ["/a", "/b", "/a/a"]


@cache
def regex(glob):
    glob = re.sub("(?<=.)//+", "/", glob) if not glob.startswith("///") else re.sub("/+", "/", glob)
    out = ""
    for token in re.finditer(r"\*+|\[.*?\]|.", glob):
        text, before, after = token[0], glob[: token.start()], glob[token.end() :]
        if text[0] == "*":
            whole_component = before.endswith("/") and after[:1] in ("", "/")
            out += "[^/]" * whole_component + (".*" if len(text) > 1 else "[^/]*")
        else:
            out += {"?": "[^/]", "{": "(", "}": ")", ",": "|", ".": r"\."}.get(text, text)
    return re.compile(out, re.DOTALL)


@dataclass(frozen=True)
class Rule:
    glob: str
    letters: str
    deny: bool
    who: str
    priority: int
    target: str | None

    def __str__(self):
        prefix = f"priority={self.priority} " * bool(self.priority) + "deny " * self.deny + self.who
        if self.target:
            return f'{prefix} link "{self.glob}" -> {self.target},'.strip()
        letters = self.letters if self.deny else self.letters.replace("x", "ix")
        return f'{prefix} "{self.glob}" {letters},'.strip()

    def names(self, path, letter, owner, target):
        letters = "l" if self.target else self.letters.replace("w", "wa")
        letters += "m" * ("x" in letters and not self.deny)
        return bool(
            letter in letters
            and self.who in ("", "owner" if owner else "other")
            and regex(self.glob).fullmatch(path)
            and (not self.target or regex(self.target).fullmatch(target))
        )


def allows(rules, *access):
    matching = [rule for rule in rules if rule.names(*access)]
    top = max((rule.priority for rule in matching), default=None)
    return bool(matching) and not any(rule.deny for rule in matching if rule.priority == top)


def grants(rule, rules, *access):
    """Whether the rule allows it, after the denies of its own profile."""
    return rule.names(*access) and allows([rule, *(r for r in rules if r.deny)], *access)


def accesses(letters=LETTERS):
    for path, letter, owner in product(PATHS, letters, (False, True)):
        for target in TARGETS if letter == "l" else [None]:
            yield path, letter, owner, target


def access_of(witness):
    assert _canonical(witness["path"])
    return witness["path"], witness["permission"], witness["owner"], witness.get("target")


def text(rules):
    return "\n".join(map(str, rules))


_atoms = st.sampled_from(["a", "b", "/", "/", "*", "**", "?", "[ab]", "[^a]", "a/", "."])
_pieces = st.recursive(
    st.lists(_atoms, max_size=3).map("".join),
    lambda inner: st.tuples(inner, st.lists(inner, min_size=2, max_size=3), inner).map(
        lambda parts: f"{parts[0]}{{{','.join(parts[1])}}}{parts[2]}"
    ),
    max_leaves=5,
)
globs = st.one_of(_pieces.map("/{}".format), st.sampled_from(["/**", "/{,**}", "/a/**"]))


def rule_lists(priorities=(0, 0, 0, 1, -1)):
    rule = st.builds(
        Rule,
        glob=globs,
        letters=st.sampled_from(["r", "w", "rw", "a", "rx", "m", "rl", "rwk"]),
        deny=st.sampled_from([False, False, True]),
        who=st.sampled_from(["", "", "", "owner", "other"]),
        priority=st.sampled_from(priorities),
        target=st.sampled_from([None] * 6 + ["/a", "/a/*"]),
    )
    return st.lists(rule, min_size=1, max_size=5)
