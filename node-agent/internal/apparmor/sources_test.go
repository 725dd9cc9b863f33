package apparmor_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"stockade/node-agent/internal/apparmor"
	"stockade/node-agent/internal/fake"
)

// openToAll lets the sandboxed parser, which runs as nobody, reach a file of the test's.
func openToAll(t *testing.T, path string) {
	fake.Check(t, filepath.WalkDir(path, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o755) }))
	for dir := filepath.Dir(path); len(dir) > len(os.TempDir()); dir = filepath.Dir(dir) {
		fake.Check(t, os.Chmod(dir, 0o755))
	}
}

func TestTextIsKnownOnlyWhenItCompilesToWhatTheKernelHolds(t *testing.T) {
	node, root := fake.NewNode(t), t.TempDir()
	parser, folder := node.Parser(), filepath.Join(root, "etc/apparmor.d")
	outside := filepath.Join(t.TempDir(), "of-the-node")
	fake.Write(t, outside, "/secret r,\n")
	openToAll(t, outside)
	openToAll(t, parser.Features)
	fake.Write(t, folder+"/abstractions/logs", "/var/log/** w,\n")
	for name, rules := range map[string]string{
		"honest": "include <abstractions/logs>\n^hat { /a r, }", "edited": "/a r,", "partial": "^hat { /a r, }",
		"outside": `include "` + outside + `"`, "linked": "/a r,",
	} {
		fake.Write(t, filepath.Join(folder, name), "profile "+name+" {\n"+rules+"\n}\n")
		path, _ := apparmor.ParserPath()
		load, err := exec.Command(path, "--config-file=/dev/null", "-QKS", "-b", folder, "--kernel-features", parser.Features, folder+"/"+name).Output()
		fake.Check(t, err)
		profiles, err := apparmor.ReadCompiled(load)
		fake.Check(t, err)
		for _, profile := range profiles {
			node.Fake.Put(apparmor.Name{Namespace: id, Profile: profile.Profile}, profile.Mode, profile.SHA256)
		}
	}
	fake.Write(t, folder+"/edited", "profile edited {\n/b r,\n}\n")
	node.Fake.Put(apparmor.Name{Namespace: id, Profile: "partial//extra"}, "enforce", "00")
	fake.Check(t, os.Rename(folder+"/linked", outside+".profile"))
	fake.Check(t, os.Symlink(outside+".profile", folder+"/linked"))
	fake.Check(t, syscall.Mkfifo(folder+"/pipe", 0o600))
	loaded, err := node.Kernel.Profiles(id)
	fake.Check(t, err)

	sources, problem := parser.FindSources(t.Context(), root, loaded)

	honest := sources[apparmor.Name{Namespace: id, Profile: "honest"}]
	if len(sources) != 1 || honest.Path != "/etc/apparmor.d/honest" || !strings.Contains(honest.Text, "/var/log/** w,") {
		t.Errorf("got %v, %v", sources, problem)
	}
	if problem == nil || !strings.Contains(problem.Error(), outside) {
		t.Errorf("the include of a node's file gave %v", problem)
	}
}
