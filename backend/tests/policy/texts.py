"""Short ways to write profiles in tests."""

from stockade.policy import engine
from stockade.policy.engine import Document

ALLOW_ALL = "file, capability, network, signal, ptrace, mount, umount, pivot_root,"


def profile(rules, preamble="", name="app", library=None):
    """The rules start on line 2, or below the preamble."""
    text = f"{preamble}{chr(10) if preamble else ''}profile {name} {{\n{rules}\n}}\n"
    return Document(name, text, library or {})


def host(rules, preamble="", name="host"):
    return profile(rules, preamble, name)


def findings(rules, *host_rules):
    hosts = [host(text, name=f"host{n or ''}") for n, text in enumerate(host_rules)]
    result = engine.check(profile(rules), hosts)
    assert result.complete, result.diagnostics
    return result.findings


def underlined(text, span):
    lines = text.split("\n")[span.line - 1 : span.end_line]
    lines[-1] = lines[-1][: span.end_column - 1]
    lines[0] = lines[0][span.column - 1 :]
    return "\n".join(lines)


def apply_fix(document, fix):
    lines = document.text.split("\n")
    (edit,) = fix.edits
    before = [*lines[: edit.line - 1], lines[edit.line - 1][: edit.column - 1]]
    after = [lines[edit.end_line - 1][edit.end_column - 1 :], *lines[edit.end_line :]]
    text = "\n".join(before) + edit.text + "\n".join(after)
    return Document(document.name, text, document.library)


def printed(name, rules):
    """A profile that needs no include, variable or alias."""
    return f"profile {name} {{\n" + "".join(f"  {rule.text()}\n" for rule in rules) + "}\n"
