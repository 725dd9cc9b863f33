import pytest

from stockade.policy.artefacts import FEATURE_CLASSES, Unsupported, render
from stockade.policy.artefacts.model import ID_PLACEHOLDER, PEER_PLACEHOLDER
from tests.policy.artefacts.support import (
    ID,
    LIBRARY,
    ROOT,
    build,
    codes,
    compile_binary,
    lines,
    loaded_names,
    profiles,
)

OPEN = "file, capability, network, signal, ptrace,"


def merged(container, hosts=None, **options):
    compiled = build(container, hosts) if hosts else build(container)
    assert not compiled.stacked, compiled.reason
    return profiles(compiled, **options)


def starting(profile, *starts):
    return {line for line in lines(profile) if line.startswith(starts)}


def test_host_denies_and_runtime_signals_are_in_every_hat_and_child():
    tree = merged("profile a { /bin/u Ux, /bin/p Px -> b, ^h {} profile c {} } profile b { ^i {} }")
    assert set(tree) == {ROOT, *(f"{ROOT}//{n}" for n in ("h", "c", "b", "b//i", "host-only"))}
    for profile in tree.values():
        assert lines(profile) >= {
            "audit deny /sys/firmware/** rwlkx,",
            "audit deny network alg,",
            "audit deny mount,",
            "signal (receive) peer=unconfined,",
            "signal (receive) peer=runc,",
        }


def test_every_deny_is_logged():
    top = merged("profile a { deny /a r, deny capability chown, deny network inet, }")[ROOT]
    assert "audit deny /a r," in lines(top)
    assert starting(top, "deny") == set()


def test_each_layer_keeps_its_own_variables_and_aliases():
    host = f"@{{D}}=/host\nalias /srv -> /h,\nprofile h {{ {OPEN} deny @{{D}}/key r, }}"
    app = "@{D}=/app\nalias /host -> /moved,\nprofile a { @{D}/data r, /srv/www r, }"
    assert {line for line in lines(merged(app, [host])[ROOT]) if " r," in line} == {
        "/app/data r,",
        "/srv/www r,",
        "audit deny /host/key r,",
    }


def test_the_host_layer_alone():
    compiled = build(None, mode="audit")
    assert (compiled.stacked, compiled.notes) == (False, ())
    assert starting(profiles(compiled)[ROOT], "file", "capability", "ptrace", "audit deny piv") == {
        "file,",
        "capability,",
        'ptrace peer="stockade-*{,//**}",',
        "audit deny pivot_root,",
    }


def test_several_hosts_apply_together():
    first = "profile one { file, capability chown kill, network, deny /one r, }"
    second = "profile two { file, capability kill fowner, network inet, deny /two r, }"
    top = merged("profile a { /** r, capability, network tcp, }", [first, second])[ROOT]
    assert starting(top, "capability", "network", "audit deny /") == {
        "capability kill,",
        "network inet stream,",
        "audit deny /one r,",
        "audit deny /two r,",
    }


def test_an_allow_list_host_merges_when_one_layer_lies_inside_the_other():
    host = "profile h { /srv/** rw, /bin/* rix, }"
    assert starting(merged("profile a { /srv/a r, }", [host])[ROOT], "/") == {"/srv/a r,"}
    assert starting(merged("profile a { file, }", [host])[ROOT], "/", "file") == {
        "/srv/** rw,",
        "/bin/* rix,",
    }


@pytest.mark.parametrize(
    ("host", "container", "because"),
    [
        ("/srv/** r,", "/**.conf r,", "one profile would allow"),
        ("mount fstype=tmpfs,", "mount -> /mnt/,", "one profile would allow"),
        ("file, audit /etc/shadow r,", "/etc/* r,", "logs what it allows"),
        ("file, /bin/a Cx -> c, profile c {}", "/etc/* r,", "transitions of its own"),
        ("file, signal peer=x*,", "signal peer=*y,", "overlap only in part"),
        ("file, set rlimit nice <= 1,", "set rlimit nice <= 2,", "`nice`"),
        ("/srv/** rwl,", "/srv/a l,", "must test hard links itself"),
        ("file, deny /bin/su x,", "change_profile,", "a program that the host bars"),
        ("file,", "/bin/a Cx -> &c,", "stacks profiles"),
        ("file,", "/bin/* CUx, profile c /bin/a* {}", "depends on the program"),
    ],
)
def test_stacks_when_no_merged_text_is_exact(host, container, because):
    compiled = build(f"profile a {{ {container} }}", [f"profile h {{ {host} }}"])
    assert compiled.stacked
    assert because in compiled.reason
    assert "stacked" in codes(compiled)
    compile_binary(compiled.variants["parser-3"])


def test_no_hard_link_leads_to_what_a_host_restricts():
    host = f"profile h {{ {OPEN} deny owner /key r, deny /a l, deny /proc/kcore r, }}"
    top = merged("profile a { /tmp/* l, link /b -> /**, }", [host])[ROOT]
    assert {line for line in lines(top) if "link" in line} == {
        "link /b -> /**,",
        "audit deny owner link /** -> /key,",
    }


def test_the_lowest_limit_counts():
    host = f"profile h {{ {OPEN} set rlimit as <= 1G, set rlimit cpu <= 2minutes, }}"
    app = "profile a { set rlimit as <= 2000M, set rlimit cpu <= 90seconds, ^h {} }"
    tree = merged(app, [host])
    assert starting(tree[ROOT], "set") == {"set rlimit as <= 1G,", "set rlimit cpu <= 90seconds,"}
    assert "set rlimit cpu <= 2minutes," in lines(tree[f"{ROOT}//h"])


def test_an_abi_without_the_network_keeps_its_sockets_and_gains_the_host_deny(monkeypatch):
    monkeypatch.setitem(LIBRARY, "abi/old", "file {mask {read write\n}\n}\n")
    top = merged("abi <abi/old>,\nprofile a { /a r, }")[ROOT]
    assert lines(top) >= {"network,", "audit deny network alg,"}


class TestExec:
    @pytest.mark.parametrize(
        ("rule", "written", "code"),
        [
            ("/bin/x Ux,", "/bin/x Px -> ROOT//host-only,", "exec-host-only"),
            ("/bin/x ux,", "/bin/x px -> ROOT//host-only,", "exec-host-only"),
            ("/bin/x rPUx,", "/bin/x rPx -> ROOT//host-only,", "exec-host-only"),
            ("/bin/x cux -> nobody,", "/bin/x px -> ROOT//host-only,", "exec-host-only"),
            ("/bin/x Pix,", "/bin/x ix,", "exec-inherits"),
            ("/bin/x Px,", "/bin/x Px -> ROOT//unavailable,", "exec-target-missing"),
            (
                "/bin/x Px -> docker-default,",
                "/bin/x Px -> ROOT//unavailable,",
                "exec-target-missing",
            ),
            ("/bin/x px -> unconfined,", "/bin/x px -> ROOT//unavailable,", "exec-target-missing"),
            ("/bin/x px -> :ns:other,", "/bin/x px -> ROOT//unavailable,", "exec-target-missing"),
            ("/bin/x Cx -> kid,", "/bin/x Px -> ROOT//kid,", None),
            ("/bin/x Cix -> kid,", "/bin/x Pix -> ROOT//kid,", None),
            ("/bin/x Px -> a//kid,", "/bin/x Px -> ROOT//kid,", None),
            ("/bin/kid Cx,", "/bin/kid Cx,", None),
            ("/bin/kid CUx,", "/bin/kid Px -> ROOT//kid,", None),
            ("/bin/a px,", "/bin/a px -> ROOT,", None),
        ],
    )
    def test_destinations(self, rule, written, code):
        compiled = build(f"profile a /bin/a {{ {rule} profile kid /bin/kid {{}} }}")
        top = profiles(compiled)[ROOT]
        assert starting(top, "/bin") == {written.replace("ROOT", ROOT)}
        assert codes(compiled) == {code} - {None}
        assert all(note.source.text == rule for note in compiled.notes if note.code == code)

    def test_a_glob_is_split_around_the_programs_that_have_a_profile(self):
        tree = merged("profile a { /bin/* Pix, /bin/c ix, } profile b /{bin,opt}/{b,c} {}")
        assert starting(tree[ROOT], "/") == {
            "/bin/* ix,",
            "/bin/c ix,",
            f"/bin/b Pix -> {ROOT}//b,",
        }
        assert tree[f"{ROOT}//b"].attachment is None

    def test_a_list_of_programs_is_split_into_single_ones(self):
        tree = merged("profile a { /bin/{b1,c} PUx, } profile b /bin/b* {}")
        assert starting(tree[ROOT], "/") == {
            f"/bin/b1 Px -> {ROOT}//b,",
            f"/bin/c Px -> {ROOT}//host-only,",
        }

    def test_more_targets_than_a_profile_may_name(self):
        rules = " ".join(f"/bin/p{n} Px," for n in range(15))
        others = " ".join(f"profile p{n} /bin/p{n} {{}}" for n in range(15))
        compiled = build(f"profile a {{ {rules} }} {others}")
        tree = profiles(compiled)
        assert not compiled.stacked
        assert "/bin/p0 Cx," in lines(tree[ROOT])
        assert tree[f"{ROOT}//p0"].attachment == "/bin/p0"
        first = compiled.variants["parser-3"].profiles[0].children[0]
        assert "/bin/p0" in first.header
        assert first.retired_header == first.header.replace(" /bin/p0", "")

    def test_a_new_child_does_not_bring_the_rules_for_changing_hats(self):
        top = merged("profile a { /bin/x Ux, }")[ROOT]
        assert "audit deny owner /proc/[0-9]*/attr/{apparmor/,}current w," in lines(top)
        for rule in ("/proc/1/** r,", "/proc/** a,"):
            assert "implicit-rule" in codes(build(f"profile a {{ /bin/x Ux, {rule} }}"))

    @pytest.mark.parametrize(
        ("rule", "targets"),
        [
            ("change_profile,", ["", "//kid"]),
            ("change_profile -> a//*,", ["//kid"]),
            ("change_profile -> unconfined,", ["//unavailable"]),
            ("change_profile -> stockade-*,", ["//unavailable"]),
        ],
    )
    def test_change_profile_reaches_only_own_profiles(self, rule, targets):
        top = merged(f"profile a {{ {rule} profile kid {{}} }}", [f"profile h {{ {OPEN} }}"])[ROOT]
        assert starting(top, "change") == {f"change_profile -> {ROOT}{end}," for end in targets}

    def test_lost_targets_do_not_clash(self):
        merged("profile a { change_profile safe /x -> b, change_profile unsafe /x -> c, }")

    @pytest.mark.parametrize("rule", ["deny change_profile,", "deny change_profile -> **,"])
    def test_a_host_can_forbid_change_profile(self, rule):
        host = f"profile h {{ {OPEN} {rule} }}"
        top = merged("profile a { change_profile, profile kid {} }", [host])[ROOT]
        assert starting(top, "change") == {f"change_profile -> {ROOT}//unavailable,"}

    def test_pivot_root_keeps_the_profile(self):
        host = f"profile h {{ {OPEN} pivot_root, }}"
        top = merged("profile a { pivot_root /new/ -> unconfined, }", [host])[ROOT]
        assert starting(top, "pivot_root") == {"pivot_root /new/,"}


class TestPeers:
    def test_are_cut_down_to_the_hosts(self):
        compiled = build("profile a { signal (send), ptrace peer=other, }")
        assert starting(profiles(compiled)[ROOT], "signal (send", "ptrace") == {
            'signal (send) peer="stockade-*{,//**}",'
        }
        narrowed = [n.source.text for n in compiled.notes if n.code == "narrowed-by-host"]
        assert narrowed == ["signal (send),", "ptrace peer=other,"]

    def test_name_the_exact_container_when_the_pid_namespace_is_shared(self):
        app = "profile a { ptrace peer=a//*, profile kid { ptrace peer=a, } }"
        tree = merged(app, shared_pid=True)
        assert starting(tree[ROOT], "ptrace") == {f"ptrace peer={ROOT}//kid,"}
        assert starting(tree[f"{ROOT}//kid"], "ptrace") == {f"ptrace peer={ROOT},"}

    def test_of_unix_sockets_always_name_the_exact_container(self):
        top = merged("profile a { unix peer=(label=@{profile_name}), }")[ROOT]
        assert starting(top, "unix") == {f"unix peer=(label={ROOT}),"}

    def test_a_borrowed_name_does_not_reach_its_owner(self):
        app = "profile docker-default { ptrace peer=@{profile_name}, }"
        top = merged(app, [f"profile h {{ {OPEN} }}"])[ROOT]
        assert starting(top, "ptrace") == {"ptrace peer=stockade-*,"}

    def test_a_container_cannot_shut_the_runtime_out(self):
        compiled = build("profile a { deny signal, }")
        assert starting(profiles(compiled)[ROOT], "audit deny signal") == {
            "audit deny signal (send),",
            'audit deny signal (receive) peer="stockade-*{,//**}",',
        }
        assert codes(compiled) == {"runtime-signals-kept"}


@pytest.mark.parametrize(
    "text",
    [
        "profile docker-default {}",
        "profile unconfined flags=(unconfined) {}",
        "profile :other:a {}",
        "/usr/sbin/dockerd flags=(complain, chroot_relative) {}",
        "profile a /** flags=(kill) {} profile docker-default {}",
        "profile a { /x Px -> docker-default, } profile docker-default /** {}",
        "profile a { profile docker-default { profile deep { ^deeper {} } } }",
        "profile docker-default//kid {}",
        "profile a//kid {} profile a {}",
        'profile a { profile "&docker-default" {} hat "&b" {} hat ":ns:c" {} hat "d//&e" {} }',
        r'profile a { hat "x\" \{\} \} profile evil \{ hat \"y" {} profile "a\\b" {} hat "*" {} }',
        r'profile a { hat "two\012lines" {} hat "/a/" { ^b {} } hat "/c/" {} }',
        "profile a { /x Ux, /y Px, ^host-only {} ^unavailable {} }",
    ],
)
@pytest.mark.parametrize("mode", ["enforce", "audit"])
def test_no_text_reaches_outside_its_own_tree(text, mode):
    compiled = build(text, mode=mode)
    policy = compiled.variants["parser-3"]
    names = loaded_names(policy)
    assert len(names) == sum(1 + len(top.children) for top in policy.profiles)
    assert not any("&" in name for name in names)
    for name, profile in profiles(compiled).items():
        assert set(profile.flags) <= {"attach_disconnected", "mediate_deleted", "complain"}
        assert ("complain" in profile.flags) == (mode == "audit" and "-host-" not in name)
        assert profile.parent or profile.attachment is None
    if mode == "enforce":
        assert all(name == ROOT or name.startswith(f"{ROOT}//") for name in names)
    else:
        assert all(name.startswith(f":{ID}:") for name in names - {f"stockade-host-{ID}"})


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("profile a flags=(complain) {}", "dropped-flag"),
        ("profile a flags=(chroot_relative) {}", "dropped-flag"),
        ("profile a {} profile b {}", "unreachable-profile"),
        ('profile a { hat "*" {} }', "renamed-hat"),
    ],
)
def test_what_is_left_out_is_said(text, code):
    assert codes(build(text)) == {code}


def test_path_flags_are_the_hosts():
    widened = build("profile a flags=(mediate_deleted) {}")
    assert [note.code for note in widened.notes] == ["host-flag"]
    assert "attach_disconnected" in widened.notes[0].message
    narrowed = build("profile a flags=(attach_disconnected) {}", [f"profile h {{ {OPEN} }}"])
    assert (profiles(narrowed)[ROOT].flags, codes(narrowed)) == ((), {"dropped-flag"})


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("profile a { /a z, }", "invalid-policy"),
        ("include </etc/shadow>\nprofile a {}", "invalid-policy"),
        (f"@{{A}}={'a' * 9000}\nprofile a {{ /@{{A}}/@{{A}} r, }}", "rule-too-long"),
        ("profile a { /bin/a* ix, /bin/*b Ux, }", "invalid-policy"),
        ("profile a { profile b /b xattrs=(x{) {} }", "invalid-policy"),
        ("# nothing", "no-profile"),
        (f"profile a {{ /etc/{PEER_PLACEHOLDER} r, }}", "reserved-word"),
        (f"profile a {{ ^{ID_PLACEHOLDER} {{}} }}", "reserved-word"),
    ],
    ids=lambda text: text[:30],
)
def test_unusable_text_gives_no_artefact(text, code):
    compiled = build(text)
    assert [(note.code, note.severity) for note in compiled.notes] == [(code, "error")]
    assert compiled.variants == dict.fromkeys(FEATURE_CLASSES, Unsupported(compiled.reason))


@pytest.mark.parametrize("rule", ["/bin/* Px,", "signal peer=*,"])
def test_rules_that_multiply_with_the_profiles_end_within_a_budget(rule):
    others = "".join(f"profile p{n} /bin/p{n}* {{ {rule} }}\n" for n in range(900))
    assert codes(build(f"profile a {{ change_profile, }}\n{others}")) == {"too-complex"}


def test_hundreds_of_hats_are_within_the_budget():
    hats = "".join(
        f"^site{n} {{ include <abstractions/base> /srv/{n}/** r, }}\n" for n in range(300)
    )
    compiled = build(f"include <tunables/global>\nprofile a {{\n{hats}}}")
    assert not compiled.stacked
    assert len(compiled.variants["parser-3"].profiles[0].children) == 300


def test_one_compile_serves_every_container():
    policy = build("profile a { signal, /bin/x Ux, ^h {} }").variants["parser-3"]
    other = "f" * 64
    [ours], [theirs] = compile_binary(policy), compile_binary(policy, other)
    assert ours.replace(ID.encode(), other.encode()) == theirs
    assert [(file.name, file.namespace) for file in render(policy, ID)] == [(ROOT, "")]
