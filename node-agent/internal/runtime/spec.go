package runtime

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"stockade/node-agent/internal/apparmor"
)

// object is a part of an OCI configuration. It is edited untyped, so that fields newer than this
// program and 64-bit numbers reach the runtime unchanged.
type object map[string]any

func readObject(path string) (object, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	var decoded object
	if err := decoder.Decode(&decoded); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if decoded == nil {
		return nil, fmt.Errorf("%s is empty", path)
	}
	return decoded, nil
}

func (o object) write(path string) error {
	content, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// child returns a nested object, which it adds if there is none.
func (o object) child(key string) object {
	nested, present := o[key].(map[string]any)
	if !present {
		nested = map[string]any{}
		o[key] = nested
	}
	return nested
}

func (o object) list(key string) []any {
	items, _ := o[key].([]any)
	return items
}

func (o object) include(key, value string) {
	if !slices.Contains(o.list(key), any(value)) {
		o[key] = append(o.list(key), value)
	}
}

const profileKey = "apparmorProfile"

// pidNamespace says whether the container joins the host's or another container's, and in the
// second case through which process.
func pidNamespace(spec object) (shared bool, pid int) {
	for _, entry := range spec.child("linux").list("namespaces") {
		if namespace, _ := entry.(map[string]any); namespace["type"] == "pid" {
			path, _ := namespace["path"].(string)
			_, _ = fmt.Sscanf(path, "/proc/%d/ns/pid", &pid)
			return path != "", pid
		}
	}
	return true, 0
}

// allowPolicyLoads gives a process the capability to load policy. The kernel keeps its loads in
// the namespace that its label enters.
func allowPolicyLoads(process object) {
	capabilities := process.child("capabilities")
	capabilities.include("bounding", "CAP_MAC_ADMIN")
	// A process of another user starts with none, and gains it only by becoming root.
	if uid, _ := process.child("user")["uid"].(json.Number); uid == "" || uid == "0" {
		capabilities.include("effective", "CAP_MAC_ADMIN")
		capabilities.include("permitted", "CAP_MAC_ADMIN")
	}
}

// mountPolicyInterface shows the container AppArmor's part of securityfs and no other module's.
func mountPolicyInterface(spec object) {
	restricted := []string{"nosuid", "nodev", "noexec"}
	spec["mounts"] = append(spec.list("mounts"),
		object{
			"type": "tmpfs", "source": "tmpfs", "destination": filepath.Dir(apparmor.SecurityDir),
			"options": append(restricted, "mode=755", "size=4k"),
		},
		object{
			"type": "bind", "source": apparmor.SecurityDir, "destination": apparmor.SecurityDir,
			"options": append(restricted, "bind", "rw"),
		},
	)
	// The module's settings hold for the whole node, and ask only for the same capability.
	spec.child("linux").include("readonlyPaths", "/sys/module/apparmor")
}
