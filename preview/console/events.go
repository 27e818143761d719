package console

import (
	"context"
	"io"
	"net/http"
	"time"

	"offshoot.dev/offshoot/preview/ops"
)

const (
	// streamLife makes a browser come back now and then, so that its rights are checked again.
	streamLife = 5 * time.Minute
	// heartbeat keeps proxies from closing a quiet stream.
	heartbeat = 25 * time.Second
	// calm is the least time between events, so that a burst of changes costs few pages.
	calm = 300 * time.Millisecond
)

// follower calls changed once it is watching and then on every change, until ctx ends or the visitor is refused.
type follower func(ctx context.Context, r request, changed func())

func followEnvironment(ctx context.Context, r request, changed func()) {
	_ = r.WatchEnvironment(ctx, r.PathValue("application"), r.PathValue("environment"), changed)
}

// stream sends server-sent events that say only that something changed. The page then fetches itself.
func (s *site) stream(follow follower) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), streamLife)
		defer cancel()
		v, err := s.door.admit(r)
		if err == nil {
			err = v.mayView(ctx)
		}
		if err != nil {
			w.WriteHeader(refusalOf(err).Status)
			return
		}
		changes := make(chan struct{}, 1)
		go func() {
			defer cancel()
			follow(ctx, request{v, r}, func() {
				select {
				case changes <- struct{}{}:
				default:
				}
			})
		}()
		sendEvents(ctx, w, changes)
	})
}

func (v *visitor) mayView(ctx context.Context) error {
	allowed, err := v.Allowed(ctx, ops.Viewer, nil)
	if err == nil && !allowed {
		return &refusal{http.StatusForbidden, "You do not have access",
			"Ask an administrator to bind the role offshoot-viewer or offshoot-deployer to you in the namespace " + v.Namespace() + "."}
	}
	return err
}

func sendEvents(ctx context.Context, w http.ResponseWriter, changes <-chan struct{}) {
	w.Header().Set("Content-Type", "text/event-stream")
	// nginx would otherwise hold events back.
	w.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(w)
	for text := "retry: 1000\n\n"; ; {
		_ = control.SetWriteDeadline(time.Now().Add(2 * heartbeat))
		if _, err := io.WriteString(w, text); err != nil || control.Flush() != nil {
			return
		}
		if text == changedEvent {
			time.Sleep(calm)
		}
		select {
		case <-ctx.Done():
			return
		case <-changes:
			text = changedEvent
		case <-time.After(heartbeat):
			text = ":\n\n"
		}
	}
}

const changedEvent = "data: changed\n\n"
