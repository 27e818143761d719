package console

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"offshoot.dev/offshoot/preview/api"
)

// linger keeps an overview while its visitor looks at other pages.
const linger = 2 * time.Minute

// overviews holds a live list of environments for each visitor who is looking at one. Without it, every
// change would make every open page list them all again. Visitors never share one, and callers check
// on each use that the visitor may still have it.
type overviews struct {
	mu    sync.Mutex
	byKey map[string]*overview
}

type overview struct {
	// ctx ends when the watches do, with the reason.
	ctx    context.Context
	stop   context.CancelCauseFunc
	listed chan struct{}

	// users and idle are guarded by overviews.mu.
	users int
	idle  *time.Timer

	mu           sync.Mutex
	environments []*api.Environment
	// changed is closed and replaced on every change.
	changed chan struct{}
}

// use returns the visitor's overview, which lasts until a while after its last release.
func (all *overviews) use(v *visitor) (_ *overview, release func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	o := all.byKey[v.key]
	if o == nil || o.ctx.Err() != nil {
		o = all.start(v)
	}
	o.users++
	return o, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		o.users--
		o.idle.Reset(linger)
	}
}

func (all *overviews) start(v *visitor) *overview {
	o := &overview{listed: make(chan struct{}), changed: make(chan struct{})}
	o.ctx, o.stop = context.WithCancelCause(context.Background())
	o.idle = time.AfterFunc(linger, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if o.users > 0 {
			return
		}
		o.stop(nil)
		if all.byKey[v.key] == o {
			delete(all.byKey, v.key)
		}
	})
	if all.byKey == nil {
		all.byKey = map[string]*overview{}
	}
	all.byKey[v.key] = o
	go o.watch(v)
	return o
}

func (o *overview) watch(v *visitor) {
	go func() {
		o.stop(v.WatchApplications(o.ctx, func(map[string]*api.Application, string) { o.announce() }))
	}()
	markListed := sync.OnceFunc(func() { close(o.listed) })
	o.stop(v.WatchOverview(o.ctx, func(environments map[string]*api.Environment) {
		o.mu.Lock()
		o.environments = slices.Collect(maps.Values(environments))
		o.mu.Unlock()
		markListed()
		o.announce()
	}))
}

func (o *overview) announce() {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.changed)
	o.changed = make(chan struct{})
}

// present returns the environments, which nobody may change, and a channel that closes when they are out of date.
func (o *overview) present() ([]*api.Environment, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.environments, o.changed
}

// environments returns all of them, in no order.
func (all *overviews) environments(ctx context.Context, v *visitor) ([]*api.Environment, error) {
	if err := v.mayView(ctx); err != nil {
		return nil, err
	}
	o, release := all.use(v)
	defer release()
	select {
	case <-o.listed:
		environments, _ := o.present()
		return environments, nil
	case <-o.ctx.Done():
		return nil, context.Cause(o.ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// follow is the follower of the pages that list environments.
func (all *overviews) follow(ctx context.Context, r request, changed func()) {
	o, release := all.use(r.visitor)
	defer release()
	for {
		_, next := o.present()
		changed()
		select {
		case <-next:
		case <-o.ctx.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}
