package apply

import (
	"context"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// gate bounds the requests in flight and lets urgent ones go first. Bulk work
// queues for a place in line, so at most one bulk request is ever ahead of an
// urgent one.
type gate struct {
	slots    *semaphore.Weighted
	bulkLine *semaphore.Weighted
}

func newGate(size int) *gate {
	return &gate{semaphore.NewWeighted(int64(size)), semaphore.NewWeighted(1)}
}

func (g *gate) enter(ctx context.Context, urgent bool) error {
	if !urgent {
		if err := g.bulkLine.Acquire(ctx, 1); err != nil {
			return err
		}
		defer g.bulkLine.Release(1)
	}
	return g.slots.Acquire(ctx, 1)
}

func (g *gate) leave() { g.slots.Release(1) }

// sideBySide calls do for every item, at most limit at a time, and waits.
func sideBySide[T any](items []T, limit int, do func(T)) {
	var group errgroup.Group
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = group.Wait() // None of them fails.
}
