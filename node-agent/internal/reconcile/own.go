package reconcile

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"stockade/node-agent/internal/apparmor"
	"stockade/node-agent/internal/confine"
	"stockade/node-agent/internal/wire"
)

const (
	maxOwnProfiles  = 500
	maxOwnTextBytes = 1 << 20
)

// listOwn adds the content of a granted namespace to a container's row. The error is for people.
func (r *Reconciler) listOwn(row *wire.Container, pid int, own []confine.OwnProfile) error {
	slices.SortFunc(own, func(a, b confine.OwnProfile) int { return strings.Compare(a.String(), b.String()) })
	sources, room := r.sources.lookUp(row.Id, pid, own), maxOwnTextBytes
	for _, profile := range own[:min(len(own), maxOwnProfiles)] {
		inner := strings.TrimPrefix(strings.TrimPrefix(profile.Namespace, row.Id), "//")
		listed := &wire.OwnProfile{
			Name: wire.Text(apparmor.Name{Namespace: inner, Profile: profile.Profile}.String()),
			Mode: profile.Mode, Hash: profile.Hash, FromArtefact: profile.FromArtefact,
		}
		// Text that had to be altered to be sent would no longer be the proved one.
		if source := sources[profile.Name]; wire.Text(source.Text) == source.Text && len(source.Text) <= room {
			listed.Text, listed.TextPath, room = source.Text, wire.Text(source.Path), room-len(source.Text)
		}
		row.OwnProfiles = append(row.OwnProfiles, listed)
	}
	if len(own) > maxOwnProfiles {
		return fmt.Errorf("only %d of its %d profiles are listed", maxOwnProfiles, len(own))
	}
	return nil
}

// sourceSearches holds, by container, the search for the text of the profiles that it loaded.
// Searches run apart from reports, one at a time, and once for each content of a namespace.
type sourceSearches struct {
	mutex    sync.Mutex
	searches map[string]*search
}

type search struct {
	pid    int
	loaded []apparmor.Loaded
	asked  time.Time
	done   bool
	found  map[apparmor.Name]apparmor.Source
}

// lookUp returns what is known for exactly these profiles, and asks for a search if they are new.
func (s *sourceSearches) lookUp(id string, pid int, own []confine.OwnProfile) map[apparmor.Name]apparmor.Source {
	var loaded []apparmor.Loaded
	for _, profile := range own {
		if !profile.FromArtefact {
			loaded = append(loaded, profile.Loaded)
		}
	}
	if len(loaded) == 0 {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.searches == nil {
		s.searches = map[string]*search{}
	}
	if last := s.searches[id]; last == nil || last.pid != pid || !slices.Equal(last.loaded, loaded) {
		s.searches[id] = &search{pid: pid, loaded: loaded}
	}
	s.searches[id].asked = time.Now()
	return s.searches[id].found
}

// pending also forgets the containers that no report has asked about for a while.
func (s *sourceSearches) pending() []*search {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	maps.DeleteFunc(s.searches, func(_ string, old *search) bool { return time.Since(old.asked) > confine.Linger })
	return slices.DeleteFunc(slices.Collect(maps.Values(s.searches)), func(each *search) bool { return each.done })
}

func (r *Reconciler) searchSources(ctx context.Context) {
	for _, next := range r.sources.pending() {
		found, err := r.Parser().FindSources(ctx, r.Processes.Path(next.pid, "root"), next.loaded)
		if err != nil {
			slog.Info("cannot tell the text of some profiles that a container loaded", "pid", next.pid, "error", err)
		}
		r.sources.mutex.Lock()
		next.found, next.done = found, true
		r.sources.mutex.Unlock()
		signal(r.observeDue)
	}
}
