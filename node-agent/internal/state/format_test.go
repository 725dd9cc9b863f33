package state_test

import (
	"path/filepath"
	"testing"
	"time"

	"stockade/node-agent/internal/fake"
	"stockade/node-agent/internal/state"
)

// These are files as format 1 writes them. Every later agent must read them.
func TestFormatOneIsRead(t *testing.T) {
	store := state.Store{Dir: t.TempDir(), Run: t.TempDir()}
	for path, content := range map[string]string{
		filepath.Join(store.Dir, "identity.json"):     `{"node_id":"n","gateway":"g:1","key":"k","certificate":"c","ca_certificate":"a"}`,
		filepath.Join(store.Dir, "installation.json"): `{"runtime":"runc","previous_default":"p","docker_root":"/d","storage_driver":"s"}`,
		filepath.Join(store.Dir, "desired.json"):      `{"generation":"3","bindings":[{"id":"b","layer":"LAYER_HOST"}],"choices":[{"artefactSha256":"h"}]}`,
		filepath.Join(store.Run, "containers/c.json"): `{"id":"c","subject":{"name":"web"},"label":"l","artefact":"h","retired":["r"],` +
			`"profiles":[{"profile":"p","namespace":"c","mode":"enforce","sha1":"1","sha256":"2","layer":2,"load":"3"}],` +
			`"periods":[{"artefact":"h","from":"2020-01-01T00:00:00Z"}]}`,
	} {
		fake.Write(t, path, `{"format":1,"content":`+content+"}")
	}
	identity, _ := store.Identity().Read()
	installation, _ := store.Installation().Read()
	desired, _ := store.Desired()
	record, _ := store.Record("c").Read()
	switch {
	case *identity != state.Identity{NodeID: "n", Gateway: "g:1", Key: "k", Certificate: "c", CACertificate: "a"}:
		t.Errorf("got %v", identity)
	case installation.Runtime+installation.PreviousDefault+installation.DockerRoot+installation.StorageDriver != "runcp/ds":
		t.Errorf("got %v", installation)
	case desired.Generation != 3 || desired.Bindings[0].Id != "b" || desired.Choices[0].ArtefactSha256 != "h":
		t.Errorf("got %v", desired)
	case !record.Confined() || !record.Profiles[0].HasHash("sha1:1") || record.Profiles[0].String() != ":c:p" || record.ArtefactDuring(time.Now(), time.Now()) != "h":
		t.Errorf("got %v", record)
	}
}
