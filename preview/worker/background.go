package worker

import (
	"context"
	"time"
)

// background is work that a pass waits a little for, and that then goes on by itself.
// So a looping template or a slow registry holds up nothing else.
type background[T any] struct {
	cancel context.CancelFunc
	done   chan struct{}
	result T
}

// inBackground starts the work, and returns when it ends or patience does. In the second case it calls late at the end.
func inBackground[T any](ctx context.Context, patience time.Duration, work func(context.Context) T, late func()) *background[T] {
	ctx, cancel := context.WithCancel(ctx)
	b := &background[T]{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(b.done)
		defer cancel()
		b.result = work(ctx)
	}()
	select {
	case <-b.done:
	case <-time.After(patience):
		go func() {
			<-b.done
			late()
		}()
	}
	return b
}

// finished returns the result, or nil while the work goes on.
func (b *background[T]) finished() *T {
	select {
	case <-b.done:
		return &b.result
	default:
		return nil
	}
}
