package audit

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"stockade/node-agent/internal/state"
	"stockade/node-agent/internal/wire"
)

const (
	// DefaultSpoolBytes bounds the spool on disk.
	DefaultSpoolBytes = 64 << 20
	// Batches that the disk refuses wait in memory, up to this.
	maxMemoryBytes = 8 << 20
	diskBlock      = 4096
	// The suffix is the format's version: a serialised DenialBatch.
	batchSuffix = ".v1"
)

// Spool is the queue of batches that the console has not acknowledged, one file each.
type Spool struct {
	dir   string
	limit int
	// id is new for each process, so a number is never used twice, whatever the disk has lost.
	id      string
	arrived chan struct{}

	mutex                sync.Mutex
	queue                []entry
	lastFile, sequence   uint64
	diskBytes, heldBytes int
	lost                 uint64
}

type entry struct {
	path    string
	content []byte // only if it could not be written
	size    int
}

// OpenSpool queues what an earlier process left.
func OpenSpool(dir string, limit int) *Spool {
	spool := &Spool{dir: dir, limit: limit, id: rand.Text(), arrived: make(chan struct{}, 1)}
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		digits, isBatch := strings.CutSuffix(file.Name(), batchSuffix)
		number, numberErr := strconv.ParseUint(digits, 10, 64)
		if info, err := file.Info(); err == nil && isBatch && numberErr == nil {
			size := onDisk(int(info.Size()))
			spool.queue = append(spool.queue, entry{path: filepath.Join(dir, file.Name()), size: size})
			spool.lastFile, spool.diskBytes = number, spool.diskBytes+size
		}
	}
	return spool
}

func onDisk(size int) int { return (size/diskBlock + 1) * diskBlock }

// Add numbers and queues a batch. If there is no room its records are counted as lost, and the
// count goes out with the next batch that fits.
func (s *Spool) Add(batch *wire.DenialBatch) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	batch.SpoolId, batch.Sequence, batch.Lost = s.id, s.sequence+1, batch.Lost+s.lost
	if len(batch.Denials) == 0 && batch.Lost == 0 {
		return
	}
	if !s.enqueue(batch) {
		s.lost = batch.Lost
		for _, denial := range batch.Denials {
			s.lost += uint64(denial.Count)
		}
		return
	}
	s.sequence, s.lost = batch.Sequence, 0
	select {
	case s.arrived <- struct{}{}:
	default:
	}
}

func (s *Spool) enqueue(batch *wire.DenialBatch) bool {
	content, err := proto.Marshal(batch)
	added := entry{path: filepath.Join(s.dir, fmt.Sprintf("%020d%s", s.lastFile+1, batchSuffix)), size: onDisk(len(content))}
	if err != nil || s.diskBytes+added.size > s.limit {
		return false
	}
	if err := state.WriteFile(added.path, content); err == nil {
		s.diskBytes += added.size
	} else if s.heldBytes+added.size <= maxMemoryBytes {
		slog.Warn("cannot write denials to the spool", "error", err)
		added.content, s.heldBytes = content, s.heldBytes+added.size
	} else {
		return false
	}
	s.queue, s.lastFile = append(s.queue, added), s.lastFile+1
	return true
}

// Oldest waits for a batch, and returns the same one until it is dropped. Nil if the context ends.
func (s *Spool) Oldest(ctx context.Context) *wire.DenialBatch {
	for {
		if batch := s.peek(); batch != nil {
			return batch
		}
		select {
		case <-ctx.Done():
			return nil
		case <-s.arrived:
		}
	}
}

func (s *Spool) peek() *wire.DenialBatch {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for len(s.queue) > 0 {
		var (
			batch wire.DenialBatch
			err   error
		)
		content := s.queue[0].content
		if content == nil {
			content, err = os.ReadFile(s.queue[0].path)
		}
		if err == nil && proto.Unmarshal(content, &batch) == nil && batch.Sequence > 0 {
			return &batch
		}
		slog.Warn("dropping a damaged batch of denials", "file", s.queue[0].path)
		s.lost++ // at least
		s.drop()
	}
	return nil
}

// DropOldest forgets the batch that Oldest returned.
func (s *Spool) DropOldest() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.drop()
}

func (s *Spool) drop() {
	oldest := s.queue[0]
	s.queue[0], s.queue = entry{}, s.queue[1:]
	if oldest.content != nil {
		s.heldBytes -= oldest.size
	} else {
		s.diskBytes -= oldest.size
	}
	if err := os.RemoveAll(oldest.path); err != nil {
		slog.Warn("cannot remove denials from the spool", "error", err)
	}
}
