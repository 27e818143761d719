package worker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"offshoot.dev/offshoot/gitsource/forge"
	"offshoot.dev/offshoot/preview/api"
)

const (
	// lettersPerPass keeps a pass short, so that a push is told ahead of hundreds of new previews.
	lettersPerPass = 8
	// refusedPause keeps a token that may not write from spending its rate limit on asking.
	refusedPause = time.Hour
	// farewellPatience outlasts an outage, and ends the case of a forge that fails for one pull request only.
	farewellPatience = 24 * time.Hour
	lastWordsTimeout = 10 * time.Second
)

// setback is a letter that could not be delivered.
type setback struct {
	err error
	// refused says that the forge works, and will not take this letter.
	refused     bool
	first, last time.Time
	// content and access are what was tried. A change of either is worth a new try at once.
	content string
	access  *access
}

// pause is how much longer the letter is to be left alone.
func (s setback) pause(l letter, a *access) time.Duration {
	if !s.refused || s.content != l.content || s.access != a {
		return 0
	}
	return time.Until(s.last.Add(refusedPause))
}

// The comment reconciler keeps pull requests up to date, apart from applying, which a forge must
// never delay. Its key is the application, so each has one call to its forge under way at a time,
// as forges ask, and nothing overtakes a farewell.
func (w *worker) setUpComments(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		Named("comment").
		Watches(&api.Environment{}, onChange(w.comments, func(_ context.Context, before, after *api.Environment, wake wakeFunc) {
			for _, e := range []*api.Environment{before, after} {
				if e != nil && len(e.Spec.PullRequests) > 0 {
					wake(e.Application(), routine)
				}
			}
		})).
		// This covers a wake that came before the reconciler ran, and new settings.
		Watches(&api.Application{}, onChange(w.comments, func(_ context.Context, before, after *api.Application, wake wakeFunc) {
			if after != nil && (before == nil || before.Generation != after.Generation) {
				wake(after.Name, routine)
			}
		})).
		WatchesRawSource(w.comments).
		WithOptions(w.comments.options(32)).
		Complete(reconcile.Func(w.comment))
}

func (w *worker) comment(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	app, err := w.application(ctx, request.Name)
	if app == nil || !w.serves(app) {
		return reconcile.Result{}, err
	}
	again, err := w.deliver(ctx, app, lettersPerPass)
	if limited, ok := errors.AsType[*forge.RateLimitError](err); ok {
		return reconcile.Result{RequeueAfter: max(time.Until(limited.Until), time.Second)}, nil
	}
	if _, lasting := errors.AsType[settingError](err); lasting {
		// The application's status says so, and its reconciler wakes this one once that is put right.
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: again}, err
}

// tellNotices delivers all that an application on its way out still owes.
func (w *worker) tellNotices(ctx context.Context, app *api.Application) error {
	_, err := w.deliver(ctx, app, len(w.remotes.of(app.Name).notices.farewells()))
	return err
}

// deliver sends at most so many of the letters that are owed, and returns when to come back. It stops
// at a failure that is likely to be the whole forge's, so that an outage costs one request for each retry.
func (w *worker) deliver(ctx context.Context, app *api.Application, most int) (again time.Duration, _ error) {
	notices := &w.remotes.of(app.Name).notices
	letters, err := w.letters(ctx, app)
	if err != nil {
		return 0, err
	}
	setbacks := notices.setbacksOf(letters)
	if len(letters) == 0 {
		return 0, nil
	}
	a, err := w.remotes.open(ctx, app)
	if err != nil || a.forge == nil {
		return 0, err
	}
	// What failed last goes last, so that one bad pull request holds up no other.
	slices.SortStableFunc(letters, func(x, y letter) int { return setbacks[x.to].last.Compare(setbacks[y.to].last) })
	for _, l := range letters {
		if pause := setbacks[l.to].pause(l, a); pause > 0 {
			again = soonest(again, pause)
			continue
		}
		if most--; most < 0 {
			return time.Millisecond, nil
		}
		if s := w.post(ctx, app, a, l, setbacks[l.to]); s.refused {
			again = soonest(again, refusedPause)
		} else if s.err != nil {
			return 0, s.err
		}
	}
	return again, nil
}

// post sends one letter, and notes for the application's status how that went.
func (w *worker) post(ctx context.Context, app *api.Application, a *access, l letter, before setback) setback {
	notices := &w.remotes.of(app.Name).notices
	s := setback{first: cmp.Or(before.first, time.Now()), content: l.content, access: a}
	s.refused, s.err = trySending(ctx, a.forge, l)
	if s.last = time.Now(); s.err != nil {
		w.metrics.errors.WithLabelValues("forge").Inc()
	}
	if l.farewell != nil && s.err != nil && (s.refused || time.Since(s.first) > farewellPatience) {
		log.FromContext(ctx).Info("giving up on a closing comment", "reason", s.err.Error())
		s = setback{}
	}
	if l.farewell != nil && s.err == nil {
		notices.settle(*l.farewell)
	}
	notices.note(l.to, s)
	if l.farewell != nil || (s.err == nil) != (before.err == nil) {
		w.applications.wake(app.Name, routine)
	}
	return s
}

// trySending believes a refusal only if it is repeated after a listing that worked,
// since a proxy may answer 403 or 404 to everything while the forge is down.
func trySending(ctx context.Context, to forge.Forge, l letter) (refused bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, forgeTimeout)
	defer cancel()
	if err = l.send(ctx, to); !forge.Refused(err) {
		return false, err
	}
	if _, err = to.PullRequests(ctx); err != nil {
		return false, err
	}
	err = l.send(ctx, to)
	return forge.Refused(err), err
}
