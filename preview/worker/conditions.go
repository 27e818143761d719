package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"offshoot.dev/offshoot/preview/api"
	"offshoot.dev/offshoot/preview/tenancy"
)

// mood picks among the Ready, Reconciling and Stalled conditions.
type mood int

const (
	ready mood = iota
	// working is on its way to ready.
	working
	// retrying has failed in a way that may clear by itself.
	retrying
	// stalled has failed until someone changes something.
	stalled
	// settled is not ready, as was asked: asleep, down or suspended.
	settled
)

// verdict is how a pass over a resource ended.
type verdict struct {
	mood            mood
	reason, message string
}

// Longer messages are cut. The report has them whole.
const (
	maxConditionMessage = 4000
	maxEventMessage     = 1000
)

func cut(message string, limit int) string {
	if len(message) <= limit {
		return message
	}
	return strings.ToValidUTF8(message[:limit], "") + "…"
}

// now is in whole seconds, so that a stored time equals the one written.
func now() metav1.Time { return metav1.NewTime(time.Now().Truncate(time.Second)) }

func setCondition(conditions *[]metav1.Condition, generation int64, kind string, status metav1.ConditionStatus, reason, message string) {
	apimeta.SetStatusCondition(conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: cut(message, maxConditionMessage),
		ObservedGeneration: generation, LastTransitionTime: now(),
	})
}

// mark sets the three conditions as kstatus and Flux read them.
func (v verdict) mark(conditions *[]metav1.Condition, generation int64) {
	status := metav1.ConditionFalse
	switch v.mood {
	case ready:
		status = metav1.ConditionTrue
	case working:
		status = metav1.ConditionUnknown
	}
	setCondition(conditions, generation, meta.ReadyCondition, status, v.reason, v.message)
	for _, abnormal := range []struct {
		kind  string
		holds bool
	}{{meta.ReconcilingCondition, v.mood == working || v.mood == retrying}, {meta.StalledCondition, v.mood == stalled}} {
		if abnormal.holds {
			setCondition(conditions, generation, abnormal.kind, metav1.ConditionTrue, v.reason, v.message)
		} else {
			apimeta.RemoveStatusCondition(conditions, abnormal.kind)
		}
	}
}

// announce logs a verdict and makes an event of it, if it is news and not mere progress.
func (w *worker) announce(ctx context.Context, object runtime.Object, before []metav1.Condition, v verdict) {
	old := apimeta.FindStatusCondition(before, meta.ReadyCondition)
	if v.mood == working || (old != nil && old.Reason == v.reason && old.Message == cut(v.message, maxConditionMessage)) {
		return
	}
	kind := corev1.EventTypeNormal
	if v.mood == retrying || v.mood == stalled {
		kind = corev1.EventTypeWarning
	}
	w.events.Eventf(object, nil, kind, v.reason, "Reconcile", "%s", cut(v.message, maxEventMessage))
	log.FromContext(ctx).Info("state changed", "reason", v.reason, "message", v.message)
}

// writeStatus replaces a status whole. Only we write it, so no version check is needed,
// and a change of the spec meanwhile costs no retry.
func (w *worker) writeStatus(ctx context.Context, object client.Object, status any) error {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch, err := json.Marshal([]operation{{"test", "/metadata/uid", object.GetUID()}, {"add", "/status", status}})
	if err != nil {
		return err
	}
	if err := w.client.Status().Patch(ctx, w.stub(object), client.RawPatch(types.JSONPatchType, patch)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write the status of %s: %w", object.GetName(), err)
	}
	return nil
}

// stub names one of our resources for a patch whose reply need not be decoded.
func (w *worker) stub(object client.Object) *metav1.PartialObjectMetadata {
	stub := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName()}}
	kind, _ := w.client.GroupVersionKindFor(object)
	stub.SetGroupVersionKind(kind)
	return stub
}

func (w *worker) setFinalizer(ctx context.Context, object client.Object, present bool) error {
	if controllerutil.ContainsFinalizer(object, api.Finalizer) == present {
		return nil
	}
	// The watch may be behind our own status, and the list of finalizers is shared with others.
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current := w.stub(object)
		if err := w.direct.Get(ctx, client.ObjectKeyFromObject(object), current); err != nil || current.UID != object.GetUID() {
			return client.IgnoreNotFound(err)
		}
		patch := client.MergeFromWithOptions(current.DeepCopy(), client.MergeFromWithOptimisticLock{})
		change := controllerutil.RemoveFinalizer
		if present {
			change = controllerutil.AddFinalizer
		}
		if !change(current, api.Finalizer) {
			return nil
		}
		return client.IgnoreNotFound(w.client.Patch(ctx, current, patch))
	})
}

// A network error names our end of the connection, whose port would make every poll's failure news.
var localAddress = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\S+:\d+->`) })

func (r *applicationReconciler) reportApplication(ctx context.Context, app *api.Application, state *applicationState, v verdict) error {
	v.message = localAddress().ReplaceAllString(v.message, "")
	r.announce(ctx, app, state.status.Conditions, v)
	v.mark(&app.Status.Conditions, app.Generation)
	app.Status.ObservedGeneration = app.Generation
	return r.writeApplicationStatus(ctx, app, state)
}

func (r *applicationReconciler) writeApplicationStatus(ctx context.Context, app *api.Application, state *applicationState) error {
	if equality.Semantic.DeepEqual(app.Status, state.status) {
		return nil
	}
	if err := r.writeStatus(ctx, app, app.Status); err != nil {
		return err
	}
	state.status = *app.Status.DeepCopy()
	return nil
}

// wakeOnGrant wakes everything in the list when a binding of one of our roles changes,
// since each namespace mirrors those.
func (w *worker) wakeOnGrant(ctx context.Context, binding client.Object, list client.ObjectList, wake wakeFunc) {
	if len(tenancy.IndexRole(binding)) == 0 || w.client.List(ctx, list, client.UnsafeDisableDeepCopy) != nil {
		return
	}
	_ = apimeta.EachListItem(list, func(item runtime.Object) error {
		wake(item.(client.Object).GetName(), bulk)
		return nil
	})
}
