package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"stockade/node-agent/internal/apparmor"
	"stockade/node-agent/internal/confine"
	"stockade/node-agent/internal/wire"
)

const maxOwnProfiles = 500

// listOwn adds the content of a granted namespace to a container's row. The error is for people.
func (r *Reconciler) listOwn(ctx context.Context, row *wire.Container, pid int, own []confine.OwnProfile) error {
	for _, profile := range own {
		inner := strings.TrimPrefix(strings.TrimPrefix(profile.Namespace, row.Id), "//")
		row.OwnProfiles = append(row.OwnProfiles, &wire.OwnProfile{
			Name: wire.Text(apparmor.Name{Namespace: inner, Profile: profile.Profile}.String()),
			Mode: profile.Mode, Hash: profile.Hash, FromArtefact: profile.FromArtefact,
		})
	}
	slices.SortFunc(row.OwnProfiles, func(a, b *wire.OwnProfile) int { return strings.Compare(a.Name, b.Name) })
	if len(own) > maxOwnProfiles {
		row.OwnProfiles = row.OwnProfiles[:maxOwnProfiles]
		return fmt.Errorf("only %d of its %d profiles are listed", maxOwnProfiles, len(own))
	}
	return nil
}
