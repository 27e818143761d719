package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"

	"offshoot.dev/offshoot/gitsource"
	"offshoot.dev/offshoot/preview/api"
)

const (
	// grace is how long a failure that may clear by itself is put up with.
	grace = 20 * time.Second
	// silencePatience is how long the controller may ignore a spec before the user is told.
	silencePatience = 5 * time.Second
	silence         = `no controller has acted on this yet; check that "offshoot run", or the controller's pod, is running`
)

// Wait says what to wait for. The context's deadline bounds the wait.
type Wait struct {
	// State is Ready, Asleep or Down. Empty means Ready.
	State api.State
	// Commit, which may be abbreviated, must be the one that runs.
	Commit string
	// Appear allows for an environment that does not exist yet.
	Appear bool
	// Progress is told each new thing that is being waited for, one call at a time. It may be nil.
	Progress func(text string)
}

// verdict is what one look at a resource means for a wait.
type verdict struct {
	// end is errDone or the failure, and nil while there is more to wait for.
	end error
	// text says what is being waited for.
	text string
	// failing says that text is a failure if it lasts, and unanswered that the controller has yet to look.
	failing, unanswered bool
}

func failed(format string, args ...any) verdict {
	return verdict{end: errorf(ErrFailed, format, args...)}
}

// await runs a watch that passes verdicts to tell, until one ends it or ctx does.
func await(ctx context.Context, subject string, progress func(string), watch func(ctx context.Context, tell func(verdict) error) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var (
		mutex sync.Mutex
		last  = verdict{text: "the cluster does not answer"}
		alarm *time.Timer
	)
	say := func(text string) {
		if progress != nil && text != "" && ctx.Err() == nil {
			progress(text)
		}
	}
	ring := func() {
		mutex.Lock()
		defer mutex.Unlock()
		if last.failing {
			cancel(errorf(ErrFailed, "%s %s", subject, last.text))
		} else if last.unanswered {
			say(silence)
		}
	}
	err := watch(ctx, func(v verdict) error {
		mutex.Lock()
		defer mutex.Unlock()
		if v.text != last.text {
			say(v.text)
		}
		if v.failing != last.failing || v.unanswered != last.unanswered {
			alarm = rearm(alarm, v, ring)
		}
		last = v
		return v.end
	})
	mutex.Lock()
	defer mutex.Unlock()
	cancel(nil)
	rearm(alarm, verdict{}, nil)
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return errorf(ErrTimeout, "timed out waiting for %s: %s", subject, cmp.Or(last.text, silence))
}

func rearm(alarm *time.Timer, v verdict, ring func()) *time.Timer {
	if alarm != nil {
		alarm.Stop()
	}
	switch {
	case v.failing:
		return time.AfterFunc(grace, ring)
	case v.unanswered:
		return time.AfterFunc(silencePatience, ring)
	}
	return nil
}

// Wait returns when the environment is in the wanted state, or with the reason why it will not be.
func (c *Client) Wait(ctx context.Context, t *Target, w Wait) error {
	j := judge{Wait: w, target: t}
	return await(ctx, t.String(), w.Progress, func(ctx context.Context, tell func(verdict) error) error {
		return watchOne(ctx, c, &api.EnvironmentList{}, t.Environment.Name, func(e *api.Environment) error { return tell(j.see(e)) })
	})
}

// judge decides a wait for an environment. It does no I/O.
type judge struct {
	Wait
	target *Target
	// arrived says that the commit has been the one to run.
	arrived bool
}

func (j *judge) see(e *api.Environment) verdict {
	t := j.target
	if e != nil {
		t.Environment = e
	}
	present := e != nil && e.DeletionTimestamp == nil
	v := j.absent()
	if present {
		v = j.present(e)
	}
	if err := t.suspended(); err != nil && v.end == nil {
		return verdict{end: err}
	}
	return v
}

func (j *judge) absent() verdict {
	e := j.target.Environment
	switch {
	case j.State == api.StateDown:
		return verdict{end: errDone}
	case j.Appear && !j.arrived:
		return verdict{text: "waiting for the environment to appear"}
	case e.Spec.Commit == "" && e.Spec.Branch != "":
		return failed("the repository has no branch %q; push it first", e.Spec.Branch)
	}
	return failed("%s was removed", j.target)
}

func (j *judge) present(e *api.Environment) verdict {
	if j.Commit != "" && !strings.HasPrefix(e.Spec.Commit, j.Commit) {
		if j.arrived {
			return failed("%s moved on to commit %s before %s was ready", j.target, Short(e.Spec.Commit), Short(j.Commit))
		}
		return verdict{text: fmt.Sprintf("waiting for commit %s to arrive; the branch is at %s", Short(j.Commit), cmp.Or(Short(e.Spec.Commit), "no commit"))}
	}
	j.arrived = true
	if !e.Observed() {
		return verdict{unanswered: true}
	}
	wanted, state, text := cmp.Or(j.State, api.StateReady), e.Status.State, Summary(e)
	switch {
	case state == wanted && (j.Commit == "" || e.Status.Commit == e.Spec.Commit):
		return verdict{end: errDone}
	case wanted != api.StateReady:
		return verdict{text: text}
	case IsStalled(e):
		return failed("%s %s", j.target, text)
	case state == api.StateAsleep || state == api.StateDown:
		return failed(`%s is %s; a push or "offshoot up" brings it back`, j.target, strings.ToLower(string(state)))
	}
	return verdict{text: text, failing: state == api.StateFailed}
}

// StateOf returns an environment's state. Until the status describes the spec, an outcome in it is an older spec's.
func StateOf(e *api.Environment) api.State {
	switch {
	case e.DeletionTimestamp != nil:
		return api.StateRemoving
	case e.Spec.Suspend:
		return api.StateSuspended
	case e.Status.State == "" || !e.Observed() && e.Status.State == api.StateReady:
		return api.StateProgressing
	}
	return e.Status.State
}

// IsStalled reports whether the environment has failed in a way that no retry will cure.
func IsStalled(e *api.Environment) bool {
	return e.Observed() && apimeta.IsStatusConditionTrue(e.Status.Conditions, meta.StalledCondition)
}

// Summary gives the state and its reason.
func Summary(e *api.Environment) string {
	return strings.TrimSuffix(string(StateOf(e))+": "+e.Message(), ": ")
}

// Short abbreviates a commit.
func Short(commit string) string { return gitsource.Commit(commit).Short() }
