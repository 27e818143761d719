package apply

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const (
	// watchPatience is how long after its start a watch's first list is waited for.
	watchPatience = 15 * time.Second
	// refusalPatience is how long a cluster-wide watch that has worked is tried again when it is refused.
	refusalPatience = time.Minute
)

// scope is what one watch covers. The cluster-wide ones have no namespace,
// application or user.
type scope struct {
	kind                         schema.GroupKind
	fields                       string
	namespace, application, user string
}

// watches starts watches on demand and feeds the store from them.
type watches struct {
	ctx    context.Context
	client *client
	store  *store
	shard  string

	mu     sync.Mutex
	active map[scope]*watch
	// forbidden lists the cluster-wide scopes that the controller may not watch.
	forbidden map[scope]error
}

func newWatches(ctx context.Context, c *client, s *store, shard string) *watches {
	return &watches{ctx: ctx, client: c, store: s, shard: shard, active: map[scope]*watch{}, forbidden: map[scope]error{}}
}

func (k kind) clusterScope() scope { return scope{kind: k.GroupKind(), fields: k.fields} }

func (k kind) scopeFor(o Owner) scope {
	return scope{k.GroupKind(), k.fields, o.Namespace, o.Application, o.User}
}

// covers says whether a cluster-wide watch of the kind is ready.
func (ws *watches) covers(k kind) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.active[k.clusterScope()]
	return w != nil && w.hasListed()
}

// await returns once the scope's watch has delivered its first list.
func (ws *watches) await(ctx context.Context, o Owner, k kind, sc scope) error {
	w, err := ws.start(o, k, sc)
	if err != nil || w.hasListed() {
		return err
	}
	select {
	case <-w.listed:
		return nil
	case <-w.ctx.Done():
		return context.Cause(w.ctx)
	case <-time.After(time.Until(w.started.Add(watchPatience))):
		return errors.New("the API server has not answered yet")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// start returns the scope's watch, starting it if need be.
func (ws *watches) start(o Owner, k kind, sc scope) (*watch, error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if err := ws.forbidden[sc]; err != nil {
		return nil, err
	}
	w := ws.active[sc]
	if w == nil {
		w = &watch{watches: ws, scope: sc, kind: k, started: time.Now(), listed: make(chan struct{}), users: map[ownerKey]bool{}}
		w.ctx, w.cancel = context.WithCancelCause(ws.ctx)
		ws.active[sc] = w
		go w.run()
	}
	if sc.namespace != "" {
		w.users[o.key()] = true
	}
	return w, nil
}

// running returns the watch that covers the owner's objects of a kind, if any.
func (ws *watches) running(o Owner, k kind) *watch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.active[k.clusterScope()]; w != nil {
		return w
	}
	return ws.active[k.scopeFor(o)]
}

// release stops the namespace watches that only this owner used.
func (ws *watches) release(o Owner) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for sc, w := range ws.active {
		delete(w.users, o.key())
		if sc.namespace != "" && len(w.users) == 0 {
			delete(ws.active, sc)
			w.cancel(nil)
		}
	}
}

// watch keeps the store in step with one scope. It is a cache.Reflector's store.
type watch struct {
	watches *watches
	scope   scope
	kind    kind
	started time.Time
	// listed is closed once the store has the first list.
	listed chan struct{}
	ctx    context.Context
	cancel context.CancelCauseFunc
	// users is guarded by watches.mu.
	users map[ownerKey]bool
	// seen, the latest resource version delivered, is guarded by the store's lock.
	seen uint64
	// refusedSince is when the present run of refusals began. Only the reflector's requests use it.
	refusedSince time.Time
}

func (w *watch) run() {
	source := &cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch}
	reflector := cache.NewReflectorWithOptions(source, nil, w, cache.ReflectorOptions{Name: w.kind.resource})
	// Failures reach the user through Sync, and an outage is logged by whoever else meets it.
	quiet := logr.NewContext(w.ctx, logr.Discard())
	wait.JitterUntilWithContext(quiet, func(ctx context.Context) {
		_ = reflector.ListAndWatchWithContext(ctx)
	}, 2*time.Second, 1, true)
	w.watches.store.replace(w, nil, 0, false)
}

func (w *watch) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	r := w.watches.client.listRequest(w.kind, w.scope.namespace, w.scope.user)
	list, err := r.SpecificallyVersionedParams(w.narrow(options), metav1.ParameterCodec, metav1.SchemeGroupVersion).Do(ctx).Get()
	if w.shutOut(err) || err != nil && (!w.hasListed() || apierrors.IsNotFound(err)) {
		w.giveUp(err)
	}
	return list, err
}

func (w *watch) watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	options.Watch = true
	r := w.watches.client.request(http.MethodGet, w.kind, w.scope.namespace, w.scope.user)
	events, err := r.SpecificallyVersionedParams(w.narrow(options), metav1.ParameterCodec, metav1.SchemeGroupVersion).Watch(ctx)
	// A server that cannot stream the first list answers with a status, and is then asked for a plain list.
	unreachable := err != nil && apierrors.ReasonForError(err) == metav1.StatusReasonUnknown
	if w.shutOut(err) || unreachable && !w.hasListed() {
		w.giveUp(err)
	}
	return events, err
}

// shutOut says whether a request's refusal is to be believed. An API server that has just started refuses
// everyone until it has read its roles, and giving up then would mean a watch for each namespace from there on.
func (w *watch) shutOut(err error) bool {
	if !apierrors.IsForbidden(err) {
		w.refusedSince = time.Time{}
		return false
	}
	if w.refusedSince.IsZero() {
		w.refusedSince = time.Now()
	}
	return !w.hasListed() || w.scope.namespace != "" || time.Since(w.refusedSince) > refusalPatience
}

// giveUp ends the watch. The next call that needs it starts another.
func (w *watch) giveUp(err error) {
	ws := w.watches
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.active[w.scope] == w {
		delete(ws.active, w.scope)
	}
	if apierrors.IsForbidden(err) && w.scope.namespace == "" {
		ws.forbidden[w.scope] = err
	}
	w.cancel(err)
}

func (w *watch) hasListed() bool {
	select {
	case <-w.listed:
		return true
	default:
		return false
	}
}

func (w *watch) narrow(options metav1.ListOptions) *metav1.ListOptions {
	options.FieldSelector = w.kind.fields
	if w.kind.fields != "" {
		return &options // Events carry no labels.
	}
	options.LabelSelector = EnvironmentLabel + "," + ApplicationLabel
	if w.scope.application != "" {
		options.LabelSelector += "=" + w.scope.application
	}
	switch shard := w.watches.shard; {
	case w.kind.traits().derived:
	case shard == "":
		options.LabelSelector += ",!" + ShardLabel
	default:
		options.LabelSelector += "," + ShardLabel + "=" + shard
	}
	return &options
}

// selects says whether the watch will report on an object of its kind and namespace.
func (w *watch) selects(l *live) bool {
	o := l.owner.Value()
	return w != nil && o.application != "" && o.environment != "" && (l.shard == w.watches.shard || w.kind.traits().derived)
}

func (w *watch) trim(object any) *live {
	if l, ok := object.(*live); ok {
		return l
	}
	return trim(w.kind, object.(runtime.Object))
}

// Transformer has the reflector trim a streamed list as it arrives, not at its end.
func (w *watch) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return w.trim(object), nil }
}

func (w *watch) Add(object any) error { return w.Update(object) }

func (w *watch) Update(object any) error {
	w.watches.store.observe(w, w.trim(object), false)
	return nil
}

func (w *watch) Delete(object any) error {
	w.watches.store.observe(w, w.trim(object), true)
	return nil
}

func (w *watch) Replace(objects []any, version string) error {
	list := make([]*live, len(objects))
	for i, object := range objects {
		list[i] = w.trim(object)
	}
	first := !w.hasListed()
	w.watches.store.replace(w, list, parseVersion(version), first)
	if first {
		close(w.listed)
	}
	return nil
}

func (w *watch) Resync() error { return nil }
