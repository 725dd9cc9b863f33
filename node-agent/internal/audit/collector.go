package audit

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"stockade/node-agent/internal/state"
	"stockade/node-agent/internal/wire"
)

// Source is the kernel's stream of audit records.
type Source interface {
	// Next waits for a record of the type that AppArmor uses. It is valid until the next call.
	Next() ([]byte, error)
	// Lost counts the records dropped on the way since the last call.
	Lost() uint64
	// Close makes Next fail.
	Close() error
}

// Collector moves records from a source to the spool.
type Collector struct {
	Open  func() (Source, error)
	Store state.Store
	Spool *Spool
	// Window is how long repeats are gathered before they are sent.
	Window time.Duration

	folder  folder
	mutex   sync.Mutex
	problem error
}

const reopenAfter = 5 * time.Second

// Start opens the source before it returns, and then collects until the context ends. The
// returned function waits for the last records to reach the spool.
func (c *Collector) Start(ctx context.Context) (wait func()) {
	source, err := c.Open()
	c.setProblem(err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			if err == nil {
				c.setProblem(c.collect(ctx, source))
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(reopenAfter):
			}
			source, err = c.Open()
			c.setProblem(err)
		}
	})
	return running.Wait
}

// Problem says why no records are being read, if none are.
func (c *Collector) Problem() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.problem
}

func (c *Collector) setProblem(err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if err != nil && c.problem == nil && !errors.Is(err, context.Canceled) {
		slog.Error("cannot read denials", "error", err)
	}
	c.problem = err
}

func (c *Collector) collect(ctx context.Context, source Source) error {
	failed := make(chan error)
	go func() {
		raw, err := source.Next()
		for ; err == nil; raw, err = source.Next() {
			c.folder.add(raw)
		}
		failed <- err
	}()
	ticker := time.NewTicker(c.Window)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.flush(source.Lost())
		case err := <-failed:
			c.flush(source.Lost())
			return errors.Join(err, source.Close())
		case <-ctx.Done():
			lost := source.Lost()
			source.Close()
			<-failed
			c.flush(lost)
			return ctx.Err()
		}
	}
}

func (c *Collector) flush(lostByKernel uint64) {
	groups, lost := c.folder.take()
	lost += lostByKernel
	for first := true; first || len(groups) > 0; first, lost = false, 0 {
		var batch *wire.DenialBatch
		batch, groups = nextBatch(groups, c.Store)
		batch.Lost = lost
		c.Spool.Add(batch)
	}
}
