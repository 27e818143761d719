package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"offshoot.dev/offshoot/gitsource/forge"
	"offshoot.dev/offshoot/preview/api"
	"offshoot.dev/offshoot/preview/store"
	"offshoot.dev/offshoot/preview/view"
)

// toldAnnotation holds a digest of what an Environment's pull requests were last told,
// so that a restart asks the forge nothing.
const toldAnnotation = "offshoot.dev/told"

const lastWordsTimeout = 10 * time.Second

// The comment reconciler keeps pull requests up to date, apart from applying, which a forge must
// never delay. It is woken by an Environment's name, or by an Application's for its notices.
func (w *worker) setUpComments(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		Named("comment").
		Watches(&api.Environment{}, onChange(w.comments, func(_ context.Context, _, after *api.Environment, wake wakeFunc) {
			if after != nil && (len(after.Spec.PullRequests) > 0 || after.Annotations[toldAnnotation] != "") {
				wake(after.Name, routine)
			}
		})).
		Watches(&api.Application{}, onChange(w.comments, func(_ context.Context, _, after *api.Application, wake wakeFunc) {
			if after != nil && len(after.Status.Farewells) > 0 {
				wake(after.Name, routine)
			}
		})).
		WatchesRawSource(w.comments).
		WithOptions(w.comments.options(8)).
		Complete(reconcile.Func(w.comment))
}

func (w *worker) comment(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	name, environment := api.SplitName(request.Name)
	app, err := w.application(ctx, name)
	if app == nil || !w.serves(app) {
		return reconcile.Result{}, err
	}
	remote := w.remotes.of(name)
	// One at a time for each application: forges ask for that, and a farewell is then never
	// overtaken. Nobody waits for the turn, so a slow forge holds up no other.
	if !remote.commenting.TryLock() {
		return reconcile.Result{RequeueAfter: wait.Jitter(200*time.Millisecond, 1)}, nil
	}
	defer remote.commenting.Unlock()
	ctx, cancel := context.WithTimeout(ctx, forgeTimeout)
	defer cancel()
	if environment == "" {
		err = w.tellNotices(ctx, app)
	} else {
		err = w.tellPreview(ctx, app, request.NamespacedName)
	}
	if limited, ok := errors.AsType[*forge.RateLimitError](err); ok {
		return reconcile.Result{RequeueAfter: max(time.Until(limited.Until), time.Second)}, nil
	}
	return reconcile.Result{}, err
}

// tell writes one comment, and notes for the application's status whether that works.
func (w *worker) tell(ctx context.Context, app *api.Application, to forge.Forge, number int, body string) error {
	return w.noteForge(app, to.Comment(ctx, number, "offshoot:"+app.Name, body))
}

func (w *worker) noteForge(app *api.Application, err error) error {
	w.remotes.of(app.Name).notices.setFailure(err)
	if err != nil {
		w.metrics.errors.WithLabelValues("forge").Inc()
	}
	return err
}

func (w *worker) tellNotices(ctx context.Context, app *api.Application) error {
	a, err := w.remotes.open(ctx, app)
	if err != nil || a.forge == nil {
		return err
	}
	notices := &w.remotes.of(app.Name).notices
	var failures []error
	notify := func(number int, body string) {
		if err := w.tell(ctx, app, a.forge, number, body); err != nil {
			failures = append(failures, fmt.Errorf("comment on pull request %d: %w", number, err))
		} else {
			notices.told(number)
		}
	}
	for _, farewell := range notices.farewells() {
		if farewell.Reason == "" {
			notify(farewell.Number, view.ClosedMarkdown(app.Name))
		} else {
			notify(farewell.Number, view.RemovedMarkdown(app.Name, farewell.Reason))
		}
	}
	for _, number := range notices.untoldForks() {
		notify(number, view.ForkMarkdown(app.Name))
	}
	// The application's status lists what is still owed.
	w.applications.wake(app.Name, routine)
	return errors.Join(failures...)
}

func (w *worker) tellPreview(ctx context.Context, app *api.Application, key client.ObjectKey) error {
	env := &api.Environment{}
	if err := w.client.Get(ctx, key, env); err != nil || !env.DeletionTimestamp.IsZero() || !env.Observed() {
		return client.IgnoreNotFound(err)
	}
	a, err := w.remotes.open(ctx, app)
	if err != nil || a.forge == nil {
		return err
	}
	if len(env.Spec.PullRequests) == 0 {
		return w.markTold(ctx, env, "")
	}
	subject := view.Subject{Environment: env}
	if subject.Report, err = store.ReadReport(ctx, w.direct, key); err != nil {
		return err
	}
	options := view.MarkdownOptions{Limit: a.forge.CommentLimit()}
	if w.ConsoleURL != nil {
		options.ConsoleURL = w.ConsoleURL(app.Name, env.ShortName())
	}
	body := view.Markdown(subject, options)
	status, hasStatus := commitStatus(env, options.ConsoleURL)
	// Two digests, so that each of the two is written only when it changed.
	toldStatus, toldComment, _ := strings.Cut(env.Annotations[toldAnnotation], " ")
	statusDigest, commentDigest := digestOf(env.Spec.Commit, status), digestOf(env.Spec.PullRequests, body)
	var failures []error
	for _, request := range env.Spec.PullRequests {
		if commentDigest != toldComment && !w.remotes.of(app.Name).notices.isParted(request.Number) {
			failures = append(failures, w.tell(ctx, app, a.forge, request.Number, body))
		}
	}
	if errors.Join(failures...) == nil {
		toldComment = commentDigest
	}
	if hasStatus && statusDigest != toldStatus {
		if err := w.noteForge(app, a.forge.SetStatus(ctx, env.Spec.Commit, status)); err != nil {
			failures = append(failures, err)
		} else {
			toldStatus = statusDigest
		}
	}
	return errors.Join(append(failures, w.markTold(ctx, env, toldStatus+" "+toldComment))...)
}

// commitStatus holds none of the user's text. A preview that rests says nothing new about its commit.
func commitStatus(env *api.Environment, consoleURL string) (forge.Status, bool) {
	status := forge.Status{Context: "offshoot/" + env.Application(), State: forge.Pending, URL: cmp.Or(env.Status.URL, consoleURL)}
	switch env.Status.State {
	case api.StateReady:
		status.State, status.Description = forge.Success, "The preview is ready"
	case api.StateFailed:
		status.State, status.Description = forge.Failure, "The preview failed; its comment says why"
	case api.StateQueued:
		status.Description = "The preview is waiting for a place"
	case api.StateWaiting:
		status.Description = "The preview is waiting for an image"
	case api.StateProgressing:
		status.Description = "The preview is starting"
	}
	return status, status.Description != ""
}

func (w *worker) markTold(ctx context.Context, env *api.Environment, told string) error {
	if env.Annotations[toldAnnotation] == told {
		return nil
	}
	marked := w.stub(env)
	patch := client.MergeFrom(marked.DeepCopy())
	marked.Annotations = map[string]string{toldAnnotation: told}
	if err := w.client.Patch(ctx, marked, patch); err != nil {
		return client.IgnoreNotFound(err)
	}
	// The next turn reads the watch, and must not repeat this one.
	return wait.PollUntilContextTimeout(ctx, time.Millisecond, 10*time.Second, true, func(ctx context.Context) (bool, error) {
		err := w.client.Get(ctx, client.ObjectKeyFromObject(env), env)
		return err != nil || env.Annotations[toldAnnotation] == told, client.IgnoreNotFound(err)
	})
}
