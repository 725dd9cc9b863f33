// Package runtime is the OCI runtime wrapper. It stands between containerd and runc, and decides
// from the files on disk, so it needs neither the console nor a running agent.
package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"stockade/node-agent/internal/apparmor"
	"stockade/node-agent/internal/confine"
	"stockade/node-agent/internal/docker"
	"stockade/node-agent/internal/selection"
	"stockade/node-agent/internal/state"
)

// Wrapper confines containers on their way to the real runtime.
type Wrapper struct {
	confine.Confiner
	Docker docker.Catalogue
	Real   Real
}

// Real is the runtime that does the work.
type Real interface {
	// Become hands this process over, so that signals, descriptors and the exit status are the runtime's.
	Become(arguments []string) error
	// Run returns the runtime's exit status.
	Run(arguments []string) (int, error)
}

// Main handles one runc command line and returns the exit status.
func (w Wrapper) Main(ctx context.Context, arguments []string) int {
	request := parseCall(arguments)
	var err error
	switch {
	case request.id == "" || filepath.Base(request.options["root"]) == "plugins.moby":
		// Docker runs its plugins with the default runtime too. They are not containers.
	case slices.Contains([]string{"create", "run", "restore"}, request.command):
		err = w.create(ctx, request)
	case request.command == "exec":
		arguments, err = w.exec(request, arguments)
	case request.command == "delete":
		return w.delete(request, arguments)
	}
	if err == nil {
		err = w.Real.Become(arguments)
	}
	if err != nil {
		report(request, err)
		return 1
	}
	return 0
}

func (w Wrapper) create(ctx context.Context, request call) error {
	unlock, err := w.Store.HoldPolicy()
	if err != nil {
		return err
	}
	defer unlock()
	record := &state.Record{
		ID: request.id, Started: time.Now(), PidFile: request.options["pid-file"],
		RuntimeDir: filepath.Join(request.options["root"], request.id),
	}
	if err := w.confine(ctx, request, record); err != nil {
		return errors.Join(fmt.Errorf("refused to start the container: %w", err), w.Refuse(record, err))
	}
	return nil
}

func (w Wrapper) confine(ctx context.Context, request call, record *state.Record) error {
	path := filepath.Join(request.options["bundle"], "config.json")
	spec, err := readObject(path)
	if err != nil {
		return err
	}
	asked, _ := spec.child("process")[profileKey].(string)
	if err := checkNotBorrowed(asked, record.ID); err != nil {
		return err
	}
	hash, err := w.choose(ctx, record)
	if err != nil {
		return err
	}
	if hash == "" {
		// Tidying up is the agent's job too, and no reason to stop an unbound container.
		_ = w.StartUnbound(record.ID)
		return nil
	}
	if request.command == "restore" {
		return errors.New("a checkpoint restores its own labels, so a bound container cannot start from one")
	}
	if err := CheckReplaceable(asked, record.ID); err != nil {
		return err
	}
	if err := w.sharePids(ctx, spec, record); err != nil {
		return err
	}
	if err := w.Start(ctx, record, hash); err != nil {
		return err
	}
	label(spec.child("process"), record)
	if record.GrantsNamespace {
		mountPolicyInterface(spec)
	}
	return spec.write(path)
}

// sharePids sees to it that containers in one pid namespace are not each other's peers.
func (w Wrapper) sharePids(ctx context.Context, spec object, record *state.Record) error {
	var joined int
	record.SharedPid, joined = pidNamespace(spec)
	shown, _ := w.Processes.Label(joined)
	if owner := apparmor.ParseLabel(apparmor.WithoutMode(shown))[0].Owner(); owner != "" {
		return w.SharePidNamespace(ctx, owner)
	}
	return nil
}

// choose fills in who the container is and returns its artefact, or nothing if it is unbound.
func (w Wrapper) choose(ctx context.Context, record *state.Record) (string, error) {
	desired, err := w.Store.Desired()
	if err != nil || len(desired.GetBindings()) == 0 {
		return "", err
	}
	container, err := w.Docker.Starting(ctx, record.ID)
	if err != nil {
		return "", err
	}
	record.Subject, record.Privileged = container.Subject, container.Privileged
	match, err := selection.Select(desired, container.Subject)
	if err != nil || !match.Bound() {
		return "", err
	}
	return match.Artefact(desired)
}

// Another container's profile would go away under this one, and take the blame for its denials.
func checkNotBorrowed(asked, id string) error {
	for _, part := range apparmor.ParseLabel(asked) {
		if owner := part.Owner(); owner != "" && owner != id {
			return fmt.Errorf("profile `%s` belongs to another container", part)
		}
	}
	return nil
}

// CheckReplaceable refuses to put a binding's profile in the place of one that a user chose.
// Keeping theirs would escape the binding, and replacing it could allow what it denies.
func CheckReplaceable(asked, id string) error {
	if slices.Contains([]string{"", "unconfined", "docker-default"}, asked) || apparmor.ParseLabel(asked)[0].Owner() == id {
		return nil
	}
	return fmt.Errorf("the container is bound and also asks for AppArmor profile `%s`; "+
		"create it without `--security-opt apparmor` and put those rules in its Stockade profile", asked)
}

func label(process object, record *state.Record) {
	process[profileKey] = record.Label
	if record.GrantsNamespace {
		allowPolicyLoads(process)
	}
}

// exec keeps the container's label on a new process, for which Docker asks for its own default.
func (w Wrapper) exec(request call, arguments []string) ([]string, error) {
	record, readErr := w.Store.Record(request.id).Read()
	if !record.Confined() {
		loaded, err := w.Kernel.Profiles(request.id)
		if err != nil || len(loaded) == 0 {
			return arguments, err
		}
		if record != nil {
			return arguments, nil // the profiles are an earlier run's, about to be swept
		}
		return nil, fmt.Errorf("refused to run a process in a confined container; restart it: %w",
			cmp.Or(readErr, errors.New("its record is gone")))
	}
	path, fromFile := request.options["process"]
	if !fromFile {
		if asked, overridden := request.options["apparmor"]; overridden && asked != record.Label {
			return nil, fmt.Errorf("refused to run a process of a bound container as `%s`", asked)
		}
		return slices.Insert(slices.Clone(arguments), request.optionsAt, "--apparmor", record.Label), nil
	}
	process, err := readObject(path)
	if err != nil {
		return nil, err
	}
	label(process, record)
	return arguments, process.write(path)
}

func (w Wrapper) delete(request call, arguments []string) int {
	status, err := w.Real.Run(arguments)
	if err != nil {
		report(request, err)
		return 1
	}
	// Whatever the status: after a failed `create` the runtime has nothing to delete, and we do.
	// What fails here is left to the agent's sweep.
	_ = w.Release(request.id)
	return status
}
