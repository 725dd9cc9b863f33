package audit

import (
	"bytes"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"stockade/node-agent/internal/apparmor"
	"stockade/node-agent/internal/state"
	"stockade/node-agent/internal/wire"
)

const (
	// What may wait between two flushes, in bytes of distinct records. One container gets a share,
	// so that it cannot crowd the others out.
	maxWaitingBytes      = 8 << 20
	maxWaitingBytesEach  = 1 << 20
	maxBatchDenials      = 1000
	maxBatchDenialsBytes = 2 << 20
)

// group is records alike. Only the first is kept, as text, to keep a burst small.
type group struct {
	raw         []byte
	first, last time.Time
	count       uint32
}

// folder gathers records between flushes.
type folder struct {
	mutex      sync.Mutex
	groups     []*group
	byLikeness map[string]*group
	bytesOf    map[string]int
	bytes      int
	lost       uint64
}

func (f *folder) add(raw []byte) {
	next, wanted := parse(raw)
	if !wanted {
		return
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if alike := f.byLikeness[next.likeness]; alike != nil {
		alike.count++
		if next.time.After(alike.last) {
			alike.last = next.time
		}
		return
	}
	owner := next.profile.Owner()
	if f.bytes+len(raw) > maxWaitingBytes || f.bytesOf[owner]+len(raw) > maxWaitingBytesEach {
		f.lost++
		return
	}
	if f.byLikeness == nil {
		f.byLikeness, f.bytesOf = map[string]*group{}, map[string]int{}
	}
	added := &group{raw: bytes.Clone(raw), first: next.time, last: next.time, count: 1}
	f.groups, f.byLikeness[next.likeness] = append(f.groups, added), added
	f.bytes, f.bytesOf[owner] = f.bytes+len(raw), f.bytesOf[owner]+len(raw)
}

func (f *folder) take() (groups []*group, lost uint64) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	groups, lost = f.groups, f.lost
	f.groups, f.byLikeness, f.bytesOf, f.bytes, f.lost = nil, nil, nil, 0, 0
	return groups, lost
}

// nextBatch makes a batch of the first groups, and returns the rest.
func nextBatch(groups []*group, store state.Store) (*wire.DenialBatch, []*group) {
	batch, size := &wire.DenialBatch{}, 0
	containers := map[string]*state.Record{}
	for ; len(groups) > 0 && len(batch.Denials) < maxBatchDenials && size < maxBatchDenialsBytes; groups = groups[1:] {
		next := groups[0]
		first, _ := parse(next.raw)
		denial := &wire.Denial{
			FirstTime: timestamppb.New(next.first), LastTime: timestamppb.New(next.last),
			Count: next.count, Fields: first.fields, Raw: next.raw,
		}
		id := first.profile.Owner()
		container, read := containers[id]
		if !read && id != "" {
			if container, _ = store.Record(id).Read(); container != nil {
				batch.Containers = append(batch.Containers, container.Subject.Container(id))
				size += proto.Size(batch.Containers[len(batch.Containers)-1])
			}
			containers[id] = container
		}
		if container != nil {
			denial.ContainerId, denial.Layer = id, layerOf(container, first.profile)
			denial.ArtefactSha256 = container.ArtefactDuring(next.first, next.last)
		} else if first.profile.Namespace == "" {
			// Anyone may name a namespace by an id, but the profile's name is ours alone.
			denial.ContainerId = id
		}
		batch.Denials, size = append(batch.Denials, denial), size+proto.Size(denial)
	}
	return batch, groups
}

func layerOf(container *state.Record, profile apparmor.Name) wire.Layer {
	if profile.Namespace != "" {
		return wire.Layer_LAYER_CONTAINER
	}
	layer := wire.Layer_LAYER_UNSPECIFIED
	for _, expected := range container.Profiles {
		if expected.Name == profile {
			return expected.Layer
		}
		if expected.Name == profile.Top() {
			layer = expected.Layer
		}
	}
	return layer
}
