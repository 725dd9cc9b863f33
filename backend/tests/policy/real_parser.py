"""apparmor_parser, asked to compile and never to load."""

import re
import subprocess
from importlib.resources import files

STARTER = files("stockade.policy.builtin") / "library"


def run(text, *options):
    features = STARTER / "abi" / "3.0"
    command = ["apparmor_parser", "--config-file=/dev/null", "-Q", "-K", "-j0", f"--base={STARTER}"]
    command += [f"--kernel-features={features}", f"--policy-features={features}", *options]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=False)


def accepts(text):
    return run(text).returncode == 0


def binary(text):
    done = run(text, "-S")
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def expressions(text):
    """The regular expression of each entry that it makes for the text's rules."""
    done = run(text, "-D", "rule-exprs")
    assert done.returncode == 0, done.stderr.decode()
    found = re.findall(rb"^rule: (.*?)  ->  ", done.stderr, re.MULTILINE)
    return [re.compile(source, re.DOTALL) for source in found if not re.match(rb"\\d[0-9]", source)]
