package gitsource

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// maxSilence is generous: while git builds a pack, it sends a sign of life every five seconds.
const maxSilence = time.Minute

// watchdog ends a context once nothing has been written to it for a while.
type watchdog struct {
	patience time.Duration
	timer    *time.Timer
	cancel   context.CancelFunc
	expired  atomic.Bool
}

func newWatchdog(ctx context.Context, patience time.Duration) (context.Context, *watchdog) {
	w := &watchdog{patience: patience}
	ctx, w.cancel = context.WithCancel(ctx)
	w.timer = time.AfterFunc(patience, func() {
		w.expired.Store(true)
		w.cancel()
	})
	return ctx, w
}

func (w *watchdog) Write(p []byte) (int, error) {
	w.reset()
	return len(p), nil
}

func (w *watchdog) reset() { w.timer.Reset(w.patience) }

func (w *watchdog) stop() {
	w.timer.Stop()
	w.cancel()
}

// explain names the silence rather than the broken connection that followed it.
func (w *watchdog) explain(err error) error {
	if err != nil && w.expired.Load() {
		return fmt.Errorf("the server sent nothing for %.0f seconds; check it, and any proxy in front of it", w.patience.Seconds())
	}
	return err
}
