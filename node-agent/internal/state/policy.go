package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"google.golang.org/protobuf/proto"

	"stockade/node-agent/internal/apparmor"
	"stockade/node-agent/internal/wire"
)

func (s Store) desired() Document[wire.DesiredState] {
	return Document[wire.DesiredState]{filepath.Join(s.Dir, "desired.json")}
}

// Desired is the last good state: all its artefacts are on disk and compiled. Nil before the first.
func (s Store) Desired() (*wire.DesiredState, error) { return s.desired().Read() }

// SetDesired switches the node to another state, or with nil to none. It waits for wrappers that
// have decided by the old state, so that their containers are on record when it returns.
func (s Store) SetDesired(desired *wire.DesiredState) error {
	unlock, err := s.lockPolicy()
	if err != nil {
		return err
	}
	defer unlock()
	if desired == nil {
		return s.desired().Remove()
	}
	return s.desired().Write(desired)
}

var sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)

func (s Store) artefactDir(hash string) string { return filepath.Join(s.Dir, "artefacts", hash) }

// CompiledDir is where compiles of an artefact are kept.
func (s Store) CompiledDir(hash string) string { return filepath.Join(s.artefactDir(hash), "compiled") }

// Policy reads an artefact, which must still have its hash.
func (s Store) Policy(hash string) (apparmor.Policy, error) {
	if !sha256Hex.MatchString(hash) {
		return apparmor.Policy{}, fmt.Errorf("`%s` is not a SHA-256", hash)
	}
	content, err := os.ReadFile(filepath.Join(s.artefactDir(hash), "artefact.pb"))
	if err != nil {
		return apparmor.Policy{}, err
	}
	return decodeArtefact(hash, content)
}

// AddArtefact keeps content if it has the hash and is an artefact.
func (s Store) AddArtefact(hash string, content []byte) (apparmor.Policy, error) {
	policy, err := decodeArtefact(hash, content)
	if err != nil {
		return policy, err
	}
	return policy, WriteFile(filepath.Join(s.artefactDir(hash), "artefact.pb"), content)
}

func decodeArtefact(hash string, content []byte) (apparmor.Policy, error) {
	if apparmor.Digest(content) != hash {
		return apparmor.Policy{}, errors.New("the artefact's content does not have its hash")
	}
	var artefact wire.Artefact
	if err := proto.Unmarshal(content, &artefact); err != nil {
		return apparmor.Policy{}, fmt.Errorf("the artefact cannot be decoded: %w", err)
	}
	if len(artefact.ProtoReflect().GetUnknown()) > 0 {
		return apparmor.Policy{}, errors.New("the artefact holds policy that this agent cannot load; upgrade the agent")
	}
	return apparmor.NewPolicy(artefact.Apparmor)
}

// PruneArtefacts removes all artefacts but the wanted ones and those that a container still uses.
func (s Store) PruneArtefacts(wanted []string) error {
	entries, err := os.ReadDir(s.artefactDir(""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Wrappers add records only for the state on disk, whose artefacts are among the wanted.
	records, err := s.Records()
	if err != nil {
		return err
	}
	for _, record := range records {
		if record.Confined() {
			wanted = slices.Concat(wanted, record.Retired, []string{record.Artefact})
		}
	}
	for _, entry := range entries {
		if !slices.Contains(wanted, entry.Name()) {
			err = errors.Join(err, os.RemoveAll(s.artefactDir(entry.Name())))
		}
	}
	return err
}
