// Package confine loads, replaces, checks and removes one container's profiles. The wrapper and
// the agent both work through it, under the same locks.
package confine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"stockade/node-agent/internal/apparmor"
	"stockade/node-agent/internal/process"
	"stockade/node-agent/internal/state"
)

// Confiner ties the files on disk to the kernel.
type Confiner struct {
	Store     state.Store
	Kernel    apparmor.Kernel
	Processes process.Table
}

// System works on the running kernel and the installed agent's files.
func System() Confiner {
	return Confiner{state.SystemStore(), apparmor.SystemKernel(), process.SystemTable()}
}

// Parser compiles for this kernel.
func (c Confiner) Parser() apparmor.Parser {
	return apparmor.Parser{Features: filepath.Join(c.Kernel.Dir, "features"), Scratch: c.Store.ScratchDir()}
}

// Validate compiles and checks an artefact without touching the kernel.
func (c Confiner) Validate(ctx context.Context, hash string, policy apparmor.Policy) error {
	if err := c.Kernel.Usable(); err != nil {
		return err
	}
	_, err := c.Parser().Build(ctx, policy, c.Store.CompiledDir(hash), apparmor.TemplateID, false)
	return err
}

// Start loads an artefact for a container that has no process yet, and completes its record.
func (c Confiner) Start(ctx context.Context, record *state.Record, hash string) error {
	if err := c.Kernel.Usable(); err != nil {
		return err
	}
	policy, err := c.Store.Policy(hash)
	if err != nil {
		return err
	}
	build, err := c.Parser().Build(ctx, policy, c.Store.CompiledDir(hash), record.ID, record.SharedPid)
	if err != nil {
		return err
	}
	unlock, err := c.Store.LockContainer(record.ID)
	if err != nil {
		return err
	}
	defer unlock()
	// What an earlier run left would linger: old children, or policy of the container's own.
	if err := c.unloadUnused(record.ID); err != nil {
		return err
	}
	if earlier, _ := c.Store.Record(record.ID).Read(); earlier != nil {
		record.Periods = earlier.Periods
	}
	record.Stacked, record.GrantsNamespace = policy.Stacked(), policy.GrantsNamespace()
	if err := c.load(record, hash, build); err != nil {
		return errors.Join(err, c.Kernel.Unload(record.ID))
	}
	return nil
}

// The caller holds the container's lock.
func (c Confiner) load(record *state.Record, hash string, build *apparmor.Build) error {
	began := time.Now()
	if err := c.Kernel.Load(build); err != nil {
		return err
	}
	record.Artefact, record.Label, record.Profiles = hash, build.Label, build.Profiles
	record.NoteLoad(began, time.Now())
	return c.Store.Record(record.ID).Write(record)
}

// ErrRestartNeeded means that running processes would not follow the change.
var ErrRestartNeeded = errors.New("restart the container to apply the new policy")

var errOvertaken = errors.New("the container's policy changed meanwhile")

// Update replaces a running container's profiles with those of another artefact.
func (c Confiner) Update(ctx context.Context, id, hash string) error {
	return c.revise(ctx, id, func(record *state.Record) string { return hash })
}

// SharePidNamespace narrows the peers of a running container, which another is about to join, to
// its own processes. A stack cannot follow; the newcomer's own peers are exact in any case.
func (c Confiner) SharePidNamespace(ctx context.Context, id string) error {
	return c.revise(ctx, id, func(record *state.Record) string {
		if record.Stacked || record.SharedPid {
			return ""
		}
		record.SharedPid = true
		return record.Artefact
	})
}

// revise loads the artefact that choose names, if any. It compiles without the container's lock,
// which reports should not wait for, and so starts over if it is overtaken.
func (c Confiner) revise(ctx context.Context, id string, choose func(*state.Record) string) error {
	for {
		record, err := c.Store.Record(id).Read()
		if err != nil || !record.Confined() {
			return err
		}
		hash := choose(record)
		if hash == "" {
			return nil
		}
		if err := c.replace(ctx, record, hash); !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

func (c Confiner) replace(ctx context.Context, record *state.Record, hash string) error {
	policy, err := c.Store.Policy(hash)
	switch {
	case err != nil:
		return err
	case record.Stacked && policy.Stacked():
		return fmt.Errorf("%w: processes under a stack of profiles do not follow replacements", ErrRestartNeeded)
	case record.Stacked || policy.Stacked() || policy.Label(record.ID) != record.Label:
		return fmt.Errorf("%w: its label changes to `%s`", ErrRestartNeeded, policy.Label(record.ID))
	}
	var retired []string
	for _, earlierHash := range append([]string{record.Artefact}, record.Retired...) {
		earlier, err := c.Store.Policy(earlierHash)
		if err != nil {
			return fmt.Errorf("cannot read the policy in force: %w", err)
		}
		var kept bool
		if policy, kept = policy.Keeping(earlier); kept {
			retired = append(retired, earlierHash)
		}
	}
	build, err := c.Parser().Build(ctx, policy, c.Store.CompiledDir(hash), record.ID, record.SharedPid)
	if err != nil {
		return err
	}
	return c.withRecord(record.ID, func(current *state.Record) error {
		if !current.Confined() || !current.Started.Equal(record.Started) {
			return nil // it stopped meanwhile, and any new start used the state on disk
		}
		if current.Artefact != record.Artefact || current.SharedPid && !record.SharedPid {
			return errOvertaken
		}
		current.Retired, current.SharedPid = retired, record.SharedPid
		current.Replacements++
		return c.load(current, hash, build)
	})
}

func (c Confiner) withRecord(id string, act func(*state.Record) error) error {
	unlock, err := c.Store.LockContainer(id)
	if err != nil {
		return err
	}
	defer unlock()
	record, err := c.Store.Record(id).Read()
	if err != nil {
		return err
	}
	return act(record)
}

// Refuse records why a container was not started.
func (c Confiner) Refuse(record *state.Record, reason error) error {
	return c.withRecord(record.ID, func(earlier *state.Record) error {
		if earlier.Confined() && c.known(earlier) {
			return nil // a second `create` for a live container must not disown it
		}
		refused := state.Record{ID: record.ID, Subject: record.Subject, Privileged: record.Privileged, Started: record.Started, Refused: reason.Error()}
		if earlier != nil {
			refused.Periods, refused.Profiles = earlier.Periods, earlier.Profiles
		}
		return c.Store.Record(record.ID).Write(&refused)
	})
}

// StartUnbound forgets the past of a container that is about to start with no profile of ours.
func (c Confiner) StartUnbound(id string) error {
	return c.withRecord(id, func(record *state.Record) error {
		if record != nil && record.Refused != "" {
			return c.Store.Record(id).Remove()
		}
		return c.release(id, record)
	})
}

// Release unloads the profiles of a container that the runtime has deleted.
func (c Confiner) Release(id string) error {
	return c.withRecord(id, func(record *state.Record) error {
		if record.Confined() && c.known(record) {
			return nil
		}
		return c.release(id, record)
	})
}

// release ends the record first: should a dying process still hold the label, Sweep unloads later.
func (c Confiner) release(id string, record *state.Record) error {
	if record.Confined() {
		record.Ended = time.Now()
		if err := c.Store.Record(id).Write(record); err != nil {
			return err
		}
	}
	if err := c.unloadUnused(id); !errors.Is(err, errInUse) {
		return err
	}
	return nil
}

var errInUse = errors.New("a process still runs under the container's earlier profile")

// INVARIANT: profiles are removed only here and after a failed first load. Removing one leaves its
// processes unconfined.
func (c Confiner) unloadUnused(id string) error {
	if loaded, err := c.Kernel.Profiles(id); err != nil || len(loaded) == 0 {
		return err
	}
	labels, err := c.Processes.Labels()
	if err != nil {
		return err
	}
	for _, label := range labels {
		parts := apparmor.ParseLabel(apparmor.WithoutMode(label))
		if slices.ContainsFunc(parts, func(part apparmor.Name) bool { return part.Owner() == id }) {
			return errInUse
		}
	}
	return c.Kernel.Unload(id)
}

// known reports whether the runtime still has the container.
func (Confiner) known(record *state.Record) bool {
	_, err := os.Stat(record.RuntimeDir)
	return !errors.Is(err, fs.ErrNotExist)
}

// Linger is how long a record outlasts its container, and how long a runtime may take to create one.
const Linger = 2 * time.Minute

// Sweep unloads the profiles of containers that went away unseen, and drops old records. A refusal
// is kept for as long as exists says that the container does.
func (c Confiner) Sweep(now time.Time, exists func(id string) bool) error {
	ids, problems := c.Kernel.Owners()
	records, err := c.Store.Records()
	problems = errors.Join(problems, err)
	for id := range records {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		problems = errors.Join(problems, c.withRecord(id, func(record *state.Record) error {
			if record.Confined() && (c.known(record) || now.Sub(record.Started) < Linger) {
				return nil
			}
			if err := c.release(id, record); err != nil || record == nil {
				return err
			}
			if now.Sub(record.Started) < Linger || now.Sub(record.Ended) < Linger || record.Refused != "" && exists(id) {
				return nil
			}
			return c.Store.Record(id).Remove()
		}))
	}
	return problems
}
