package apparmor_test

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"stockade/node-agent/internal/apparmor"
	"stockade/node-agent/internal/fake"
	"stockade/node-agent/internal/wire"
)

var (
	id    = strings.Repeat("ab", 32)
	other = strings.Repeat("cd", 32)
)

func build(t *testing.T, node *fake.Node, source *wire.AppArmorPolicy, sharedPid bool) (*apparmor.Build, error) {
	policy, err := apparmor.NewPolicy(source)
	if err != nil {
		return nil, err
	}
	return node.Parser().Build(t.Context(), policy, node.Store.CompiledDir("any"), id, sharedPid)
}

func changed(policy *wire.AppArmorPolicy, change func(*wire.AppArmorPolicy)) *wire.AppArmorPolicy {
	change(policy)
	return policy
}

func TestArtefactsThatReachBeyondTheirContainerAreRefused(t *testing.T) {
	merged := func(change func(*wire.AppArmorPolicy)) *wire.AppArmorPolicy {
		return changed(fake.Merged("file,"), change)
	}
	granting := func(change func(*wire.AppArmorPolicy)) *wire.AppArmorPolicy {
		return changed(fake.Granting("file,"), change)
	}
	cases := map[string]struct {
		policy *wire.AppArmorPolicy
		want   string
	}{
		"a profile hidden in the rules": {fake.Merged("}\nprofile docker-default {"), "`docker-default`, which is not the container's own"},
		"another container's profile":   {fake.Merged("}\nprofile stockade-" + other + " {"), "not the container's own"},
		"a namespace in a name":         {fake.Merged("}\nprofile :elsewhere:app {"), "`:elsewhere:app`, which is not the container's own"},
		"a child of a foreign profile":  {fake.Merged("}\nprofile docker-default//kid {"), "not the container's own"},
		"a child that is not listed":    {fake.Merged("^hat { }"), "which it does not list"},
		"a foreign exec target":         {fake.Merged("/bin/x Px -> docker-default,"), "transition to `docker-default`"},
		"an include":                    {fake.Merged(`include "/etc/hostname"`), "may use no file of the node"},
		"an include after a rule":       {fake.Merged(`/a r,#include<abstractions/base>`), "may use no file of the node"},
		"an abi line":                   {fake.Merged("capability,\nabi <abi/3.0>,"), "may use no file of the node"},
		"a NUL":                         {fake.Merged("/a\x00id\x00 r,"), "NUL"},
		"a syntax error":                {fake.Merged("/a rz,"), "apparmor_parser: AppArmor parser error"},
		"no policy":                     {nil, "no AppArmor profile"},
		"an attachment":                 {merged(func(p *wire.AppArmorPolicy) { p.Profiles[0].Header += " /usr/sbin/sshd" }), "attach to programs of the node"},
		"complain listed as enforce":    {merged(func(p *wire.AppArmorPolicy) { p.Profiles[0].Header += " flags=(complain)" }), "compiles to complain mode"},
		"no mode":                       {merged(func(p *wire.AppArmorPolicy) { p.Profiles[0].Mode = 0 }), "not the one the artefact lists"},
		"an unconfined label":           {merged(func(p *wire.AppArmorPolicy) { p.Label = "unconfined" }), "label names `unconfined`"},
		"a grant without a stack":       {merged(func(p *wire.AppArmorPolicy) { p.GrantsNamespace = true }), "not a stack"},
		"a foreign namespace":           {granting(func(p *wire.AppArmorPolicy) { p.Profiles[1].Namespace = other }), "not the container's own"},
		"a stack that is not said to be": {
			granting(func(p *wire.AppArmorPolicy) { p.Stacked, p.GrantsNamespace = false, false }), "does not agree with its form",
		},
		"a grant of the root namespace": {granting(func(p *wire.AppArmorPolicy) {
			p.Profiles[1], p.Label = fake.Profile("stockade-"+fake.ID, ""), "stockade-host-"+fake.ID+"//&stockade-"+fake.ID
		}), "its label does not enter"},
	}
	node := fake.NewNode(t)
	for name, c := range cases {
		if _, err := build(t, node, c.policy, false); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestWordsThatOnlyLookLikeAnIncludeAreAccepted(t *testing.T) {
	rules := "# from include <abstractions/base>\n/usr/include/** r,\n/usr/{include,abi}/x r,\n\"/a include <b>\" r,"
	_, err := build(t, fake.NewNode(t), fake.Merged(rules), false)
	fake.Check(t, err)
}

func TestEveryBuildEqualsAFreshCompileWithTheID(t *testing.T) {
	// Spelling the id out in the artefact leaves nothing to patch.
	spelt := func(rules, peer string) *wire.AppArmorPolicy {
		policy := fake.Merged(strings.ReplaceAll(rules, fake.ID, id), fake.Profile("kid", "file,"))
		policy.HostRules = strings.ReplaceAll(policy.HostRules, fake.Peer, peer)
		policy.Label, policy.Profiles[0].Name, policy.Profiles[0].Header = "stockade-"+id, "stockade-"+id, "profile stockade-"+id
		return policy
	}
	node := fake.NewNode(t)
	for _, rules := range []string{"/bin/x Px -> stockade-" + fake.ID + "//kid,", "change_profile -> stockade-" + fake.ID + "//kid,"} {
		for peer, sharedPid := range map[string]bool{"*": false, id: true} {
			got, err := build(t, node, fake.Merged(rules, fake.Profile("kid", "file,")), sharedPid)
			fake.Check(t, err)
			want, err := build(t, node, spelt(rules, peer), false)
			fake.Check(t, err)
			if len(got.Profiles) != 2 || got.Profiles[0].Load != want.Profiles[0].Load {
				t.Errorf("%s with peer %s differs from a fresh compile", rules, peer)
			}
		}
	}
}

func TestASecondContainerNeedsNoCompile(t *testing.T) {
	node := fake.NewNode(t)
	_, err := build(t, node, fake.Merged("file,"), false)
	fake.Check(t, err)
	// The parser cannot run without the kernel's features.
	fake.Check(t, os.RemoveAll(node.Parser().Features))
	if _, err := build(t, node, fake.Merged("/new r,"), false); err == nil {
		t.Fatal("the parser still runs")
	}
	_, err = build(t, node, fake.Merged("file,"), false)
	fake.Check(t, err)
}

func TestDamagedCompiledPolicyIsAnErrorAndNoCrash(t *testing.T) {
	node := fake.NewNode(t)
	built, err := build(t, node, fake.Merged("file,"), false)
	fake.Check(t, err)
	fake.Check(t, node.Kernel.Load(built))
	load, err := os.ReadFile(node.Fake.ProfileDir(built.Profiles[0].Name) + "/raw_data")
	fake.Check(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	for size := range len(load) {
		if profiles, err := apparmor.ReadCompiled(load[:size]); err == nil && len(profiles) > 0 {
			t.Fatalf("read a profile from %d of %d bytes", size, len(load))
		}
		damaged := slices.Clone(load)
		damaged[size] ^= byte(1 + random.IntN(255))
		const header = 16
		if profiles, _ := apparmor.ReadCompiled(damaged); size >= header && len(profiles) > 0 && profiles[0].SHA256 == built.Profiles[0].SHA256 {
			t.Fatalf("byte %d is not part of the hash", size)
		}
	}
}

func TestOwnerOfAName(t *testing.T) {
	for label, want := range map[string]string{
		"stockade-" + id: id, "stockade-host2-" + id + "//kid//null-/bin/x": id, ":" + id + ":app": id,
		":" + id + "//inner:stockade-" + other: id, ":lxd:stockade-" + id: "", "stockade-" + id + "0": "",
		"x//stockade-" + id: "", "docker-default": "", "": "",
	} {
		if got := apparmor.ParseLabel(label)[0].Owner(); got != want {
			t.Errorf("owner of %q is %q, want %q", label, got, want)
		}
	}
}

func TestAttachingListsOnlyProfilesWithAPath(t *testing.T) {
	kernel := fake.NewKernel(t)
	for name, attachment := range map[string]string{"/usr/bin/man": "/usr/bin/man", "tcpdump": "<unknown>", "docker-default": "docker-default"} {
		kernel.Put(apparmor.Name{Profile: name}, "enforce", "00")
		fake.Write(t, kernel.ProfileDir(apparmor.Name{Profile: name})+"/attach", attachment+"\n")
	}
	if got := kernel.AppArmor.Attaching(); len(got) != 2 || got["/usr/bin/man"] != "/usr/bin/man" || got["tcpdump"] != "<unknown>" {
		t.Errorf("got %v", got)
	}
}
