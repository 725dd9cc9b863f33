package confine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"stockade/node-agent/internal/apparmor"
	"stockade/node-agent/internal/process"
	"stockade/node-agent/internal/state"
)

// Reading is what the kernel shows of a container that we confined.
type Reading struct {
	// Record is what the kernel was compared with; nil if the container has ended.
	Record *state.Record
	// Drift says how the kernel differs. Empty when it does not.
	Drift string
	// Lagging names a process that may have missed a replacement.
	Lagging string
	// Auditing is true when a profile is in complain mode, as it was asked to be.
	Auditing bool
	// Own is the content of a granted namespace, and OwnChanged whether the container altered it.
	Own        []OwnProfile
	OwnChanged bool
}

// OwnProfile is a profile in a granted namespace.
type OwnProfile struct {
	apparmor.Loaded
	FromArtefact bool
}

// ErrNoWorkload means that the container is just starting or ending.
var ErrNoWorkload = errors.New("the container's program is not running")

const secondLook = 200 * time.Millisecond

// Verify compares the kernel with the record of the container whose first process is pid.
func (c Confiner) Verify(id string, pid int) (Reading, error) {
	reading, err := c.verify(id, pid)
	if reading.Drift != "" || errors.Is(err, ErrNoWorkload) {
		// The runtime's helper cannot be recognised in the instant that it starts or exits.
		time.Sleep(secondLook)
		return c.verify(id, pid)
	}
	return reading, err
}

func (c Confiner) verify(id string, pid int) (reading Reading, err error) {
	err = c.withRecord(id, func(record *state.Record) error {
		if !record.Confined() {
			return nil
		}
		reading.Record = record
		if err := c.Kernel.Usable(); err != nil {
			reading.Drift = err.Error()
			return nil
		}
		if err := c.compareProfiles(&reading); err != nil || reading.Drift != "" {
			return err
		}
		return c.compareLabels(&reading, pid)
	})
	return reading, err
}

func (c Confiner) compareProfiles(reading *Reading) error {
	record := reading.Record
	profiles, err := c.Kernel.Profiles(record.ID)
	if err != nil {
		return err
	}
	loaded := map[apparmor.Name]apparmor.Loaded{}
	for _, profile := range profiles {
		loaded[profile.Name] = profile
	}
	intact := map[apparmor.Name]bool{}
	for _, expected := range record.Profiles {
		difference, err := differs(loaded, expected)
		switch {
		case err != nil:
			return err
		case difference == "":
			intact[expected.Name] = true
			reading.Auditing = reading.Auditing || expected.Mode == apparmor.Complain
		case record.GrantsNamespace && expected.Namespace != "":
			reading.OwnChanged = true
		default:
			reading.Drift = difference
			return nil
		}
	}
	for _, profile := range profiles {
		if record.GrantsNamespace && profile.Namespace != "" && !isLearning(profile) {
			reading.Own = append(reading.Own, OwnProfile{profile, intact[profile.Name]})
			reading.OwnChanged = reading.OwnChanged || !intact[profile.Name]
		}
	}
	return nil
}

// isLearning recognises the profiles that the kernel makes up in complain mode. It hashes none.
func isLearning(profile apparmor.Loaded) bool {
	return profile.Hash == "" && strings.Contains(profile.Profile, "//null-")
}

func differs(loaded map[apparmor.Name]apparmor.Loaded, expected apparmor.Expected) (string, error) {
	profile, present := loaded[expected.Name]
	if !present {
		return fmt.Sprintf("profile `%s` is no longer loaded", expected.Name), nil
	}
	if profile.Mode != expected.Mode {
		return fmt.Sprintf("profile `%s` is in %s mode", expected.Name, profile.Mode), nil
	}
	same, err := profile.Is(expected)
	if err != nil || same {
		return "", err
	}
	return fmt.Sprintf("profile `%s` has been replaced", expected.Name), nil
}

func (c Confiner) compareLabels(reading *Reading, pid int) error {
	threads, err := c.Processes.Threads(reading.Record.ID, pid)
	if process.Gone(err) {
		return ErrNoWorkload
	}
	if err != nil {
		return err
	}
	confined := false
	for _, thread := range threads {
		label, err := c.Processes.Label(thread)
		if err == nil && !carries(reading.Record, label) {
			if label == "unconfined" && c.Processes.IsRuntimeHelper(thread) {
				continue
			}
			// It may have been the helper, and have started the workload since.
			if label, err = c.Processes.Label(thread); err == nil && !carries(reading.Record, label) {
				reading.Drift = fmt.Sprintf("process %d runs as `%s`", thread, label)
				return nil
			}
		}
		if err != nil && !process.Gone(err) {
			return err
		}
		confined = confined || err == nil
		// A kernel fault: a stacked label follows only the first replacement, and nothing shows it.
		if reading.Record.Replacements > 1 && len(apparmor.ParseLabel(label)) > 1 {
			reading.Lagging = fmt.Sprintf("process %d runs under the stack `%s`, and may have missed a revision", thread, label)
		}
	}
	if !confined {
		return ErrNoWorkload
	}
	return nil
}

// carries reports whether a process's label holds every layer of the container's. More profiles in
// a stack only take permissions away.
func carries(record *state.Record, shown string) bool {
	held := apparmor.ParseLabel(apparmor.WithoutMode(shown))
	for _, layer := range apparmor.ParseLabel(record.Label) {
		inLayer := func(part apparmor.Name) bool {
			if layer.Namespace != "" {
				// The container layer's own transitions may lead anywhere in its namespace.
				return part.Namespace != "" && part.Owner() == record.ID
			}
			return part.Top() == layer && slices.ContainsFunc(record.Profiles, func(expected apparmor.Expected) bool {
				return expected.Name == part
			})
		}
		if !slices.ContainsFunc(held, inLayer) {
			return false
		}
	}
	return true
}
