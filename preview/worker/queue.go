package worker

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Priorities. What someone waits for goes ahead of a first sync or a restart.
const (
	bulk    = -1
	routine = 0
	urgent  = 1
)

type workQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// queue wakes one reconciler by name, from any goroutine. Wakes coalesce. Until the reconciler
// runs they are dropped, since it starts by looking at everything.
type queue struct {
	namespace string
	started   atomic.Pointer[priorityqueue.PriorityQueue[reconcile.Request]]
}

// Start makes the queue a source of its reconciler.
func (q *queue) Start(_ context.Context, items workQueue) error {
	q.started.Store(new(items.(priorityqueue.PriorityQueue[reconcile.Request])))
	return nil
}

func (q *queue) options(workers int) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, 30*time.Second),
	}
}

func (q *queue) running() bool { return q.started.Load() != nil }

func (q *queue) wake(name string, priority int) {
	if items := q.started.Load(); items != nil {
		q.add(*items, name, priority)
	}
}

func (q *queue) wakeAfter(name string, wait time.Duration) {
	if items := q.started.Load(); items != nil {
		(*items).AddAfter(q.request(name), wait)
	}
}

func (q *queue) request(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: q.namespace, Name: name}}
}

func (q *queue) add(items workQueue, name string, priority int) {
	items.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, q.request(name))
}

// wakeFunc queues one name.
type wakeFunc func(name string, priority int)

// onChange makes a handler of one function. before is nil for an object that appears, and after for one that goes.
func onChange[T client.Object](q *queue, changed func(ctx context.Context, before, after T, wake wakeFunc)) handler.EventHandler {
	var none T
	into := func(items workQueue) wakeFunc {
		return func(name string, priority int) { q.add(items, name, priority) }
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, items workQueue) {
			changed(ctx, none, e.Object.(T), into(items))
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, items workQueue) {
			changed(ctx, e.ObjectOld.(T), e.ObjectNew.(T), into(items))
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, items workQueue) {
			changed(ctx, e.Object.(T), none, into(items))
		},
	}
}

// stopping reports whether the controller is shutting down, when a pass that was cut short is no failure to report.
func stopping(ctx context.Context) bool { return ctx.Err() != nil }

// soonest returns the shortest of the waits that are set.
func soonest(waits ...time.Duration) (shortest time.Duration) {
	for _, wait := range waits {
		if wait > 0 && (shortest == 0 || wait < shortest) {
			shortest = wait
		}
	}
	return shortest
}
