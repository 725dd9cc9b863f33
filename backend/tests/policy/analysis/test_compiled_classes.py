"""Signal, ptrace and mount rules beside the automaton that apparmor_parser compiles for them."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stockade.policy import engine
from tests.policy import corpus, real_parser
from tests.policy.texts import profile

pytestmark = [pytest.mark.corpus, pytest.mark.usefixtures("shared")]

SIGNALS = {"hup": 1, "kill": 9, "term": 15, "exists": 35}
FLAGS = {"ro": 0, "nosuid": 1, "remount": 5, "bind": 12, "move": 13, "slave": 19}
PEERS, FOLDERS = ["a", "b", "ab", "a/b"], ["/a/", "/b/", "/a/b/"]


def mount(point, source="", fstype="", options=()):
    flags = bytes(sorted(FLAGS[name] + 1 for name in options))
    return b"\x07" + "\0".join((point, source, fstype, "")).encode() + flags


def requests():
    """Each as an expectation's words, the kernel's query and its permission bit."""
    for peer, (access, bit) in product(PEERS, {"send": 2, "receive": 4}.items()):
        for name, number in SIGNALS.items():
            yield (
                f"signal {access} set={name} peer={peer}",
                bytes([10, number]) + peer.encode(),
                bit,
            )
    for peer, (access, bit) in product(
        PEERS, {"trace": 2, "read": 4, "tracedby": 8, "readby": 16}.items()
    ):
        yield f"ptrace {access} peer={peer}", b"\x09" + peer.encode(), bit
    for point, other in product(FOLDERS, FOLDERS):
        yield f"umount {point}", b"\x07" + point.encode(), 4
        yield f"pivot_root oldroot={other} {point}", f"\x07{point}\0{other}".encode(), 1
        for kind in ("bind", "move"):
            yield f"mount options={kind} {other} -> {point}", mount(point, other, "", [kind]), 2
        yield f"mount options=slave -> {point}", mount(point, options=["slave"]), 2
        for fstype, options in product(("t", "u"), (["ro"], ["nosuid"], ["ro", "nosuid"])):
            words = f"mount fstype={fstype} options=({' '.join(options)}) {other} -> {point}"
            yield words, mount(point, other, fstype, options), 2
        yield f"mount options=(ro remount) -> {point}", mount(point, options=["ro", "remount"]), 2


def one_of(*choices):
    return st.sampled_from(choices)


def joined(*parts):
    return st.tuples(one_of("", "", "deny"), *parts).map(lambda words: " ".join(words) + ",")


peers = one_of("", "peer=a", "peer=a*", "peer={b,ab}", "peer=**")
folders = one_of("/a/", "/*/", "/a/**", "/{a,b}/")
points = st.one_of(st.just(""), folders.map("-> {}".format))
# Before 3.0.10, a rule with `bind` or the like also allowed a new mount. These do not show that.
rules = st.one_of(
    joined(
        one_of("signal", "signal send", "signal r"),
        one_of("", "set=(hup kill)", "set=exists"),
        peers,
    ),
    joined(one_of("ptrace", "ptrace (r, tracedby)", "ptrace w", "ptrace readby"), peers),
    joined(
        one_of("umount", "pivot_root", "pivot_root oldroot=/a/"), st.one_of(st.just(""), folders)
    ),
    joined(
        one_of("mount", "mount fstype=t", "mount fstype=(t, u*)"),
        one_of("", "options=ro", "options in (ro, nosuid)", "options=ro options in (nosuid)"),
        st.one_of(st.just(""), folders),
        folders.map("-> {}".format),
    ),
    joined(
        one_of(
            "mount",
            "mount options=bind",
            "mount options=move",
            "mount options=slave",
            "mount options=remount",
        ),
        points,
    ),
)


def compiled_automaton(text):
    oracle = corpus.oracle()
    ((_, items),) = [
        item for item in oracle._read_items(real_parser.binary(text))[0] if item[0] == "profile"
    ]
    return oracle.Dfa(dict(dict(items)["policydb"])["aadfa"])


@settings(max_examples=40)
@given(st.lists(rules, min_size=3, max_size=10))
def test_each_request_gets_the_compiled_answer(lines):
    automaton = compiled_automaton(profile("\n".join(lines)).text)
    asked = list(dict.fromkeys(requests()))
    comments = [f"# expect allow {words}" for words, _, _ in asked]
    answers = engine.check(profile("\n".join(lines + comments)), []).expectations
    for (words, query, bit), answer in zip(asked, answers, strict=True):
        assert (answer.result == "met") == bool(automaton.accept[automaton.walk(query)] & bit), (
            words
        )
