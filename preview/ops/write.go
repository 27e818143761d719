package ops

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"offshoot.dev/offshoot/preview/api"
	"offshoot.dev/offshoot/render/model"
)

const (
	contentionPatience = time.Minute
	// answerPatience is how long a saved change waits for the controller's word on it.
	answerPatience = 3 * time.Second
)

// contend repeats an attempt for as long as it loses a race with someone else's write.
func contend(ctx context.Context, attempt func(again bool) error) error {
	backoff := wait.Backoff{Duration: 2 * time.Millisecond, Factor: 1.5, Jitter: 2, Steps: 12}
	deadline := time.Now().Add(contentionPatience)
	for again := false; ; again = true {
		err := attempt(again)
		if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) || time.Now().After(deadline) {
			return err
		}
		if err := pause(ctx, backoff.Step()); err != nil {
			return err
		}
	}
}

// edit changes an object, or creates one that has no UID, and keeps what others write meanwhile.
// change is called on a fresh copy for each attempt. A change of nothing costs no request.
func edit[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c *Client, object P, change func(P) error) error {
	return contend(ctx, func(again bool) error {
		if again {
			fresh := P(new(T))
			if err := c.kube.Get(ctx, client.ObjectKeyFromObject(object), fresh); err != nil {
				return err
			}
			*object = *fresh
		}
		changed := object.DeepCopyObject().(P)
		err := change(changed)
		switch {
		case err != nil:
		case object.GetUID() == "":
			err = c.kube.Create(ctx, changed)
		case !equality.Semantic.DeepEqual(object, changed):
			err = c.kube.Patch(ctx, changed, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{}))
		}
		if err == nil {
			*object = *changed
		}
		return err
	})
}

// update edits the target's Environment.
func (c *Client) update(ctx context.Context, t *Target, change func(*api.Environment) error) error {
	err := edit(ctx, c, t.Environment, func(e *api.Environment) error {
		if e.DeletionTimestamp != nil {
			return errorf(ErrRefused, "%s is being removed; try again once it is gone", t)
		}
		return change(e)
	})
	return c.explain(err, Deployer, "change "+t.String())
}

func newToken() string { return strings.ToLower(rand.Text()[:12]) }

func restartIn(e *api.Environment, ids ...model.WorkloadID) {
	if e.Spec.Restarts == nil {
		e.Spec.Restarts = map[model.WorkloadID]string{}
	}
	for _, id := range ids {
		e.Spec.Restarts[id] = newToken()
	}
}

// Outcome is what became of a change that was saved.
type Outcome struct {
	// Unchanged says that things already were as asked.
	Unchanged bool `json:"unchanged,omitempty"`
	// Answered says that the controller has seen the change. Without it, only Warnings and Restarted are known.
	Answered  bool `json:"answered"`
	Restarted bool `json:"restarted,omitempty"`
	// RestartToApply says that the workload's pods still run with other values.
	RestartToApply bool `json:"restartToApply,omitempty"`
	// Warnings name variables, and never values.
	Warnings []string `json:"warnings,omitempty"`
	// Readers are the previews that a change to the application's Secret concerns.
	Readers []Reader `json:"readers,omitempty"`
	// Problems keep the environment from being applied at all.
	Problems model.Problems `json:"problems,omitempty"`
}

// change saves an edit that concerns some variables of one workload, and returns the controller's word on it.
func (c *Client) change(ctx context.Context, t *Target, id model.WorkloadID, names []string, restart bool, change func(*api.Environment) error) (*Outcome, error) {
	outcome := &Outcome{Restarted: restart}
	err := c.update(ctx, t, func(e *api.Environment) error {
		before := e.Spec.DeepCopy()
		if err := change(e); err != nil {
			return err
		}
		if outcome.Unchanged = equality.Semantic.DeepEqual(before, &e.Spec); restart {
			restartIn(e, id)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	generation := t.Environment.Generation
	if c.answered(ctx, t, func(e *api.Environment) bool { return e.Status.ObservedGeneration >= generation }) {
		c.describe(ctx, t, id, names, outcome)
	}
	return outcome, nil
}

// answered waits briefly for the controller. The change is saved by now, so nothing here is an error.
func (c *Client) answered(ctx context.Context, t *Target, seen func(*api.Environment) bool) bool {
	if t.suspended() != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	return seen(t.Environment) || watchOne(ctx, c, &api.EnvironmentList{}, t.Environment.Name, func(e *api.Environment) error {
		if e == nil {
			return errors.New("removed")
		}
		if t.Environment = e; seen(e) {
			return errDone
		}
		return nil
	}) == nil
}

// describe fills in what the report says about a workload's variables.
func (c *Client) describe(ctx context.Context, t *Target, id model.WorkloadID, names []string, outcome *Outcome) {
	r, err := c.Report(ctx, t)
	if err != nil || r == nil {
		return
	}
	w := catalogOf(r).workload(id)
	outcome.Answered, outcome.Problems, outcome.RestartToApply = true, r.Problems, w.RestartToApply
	texts := map[string]bool{}
	for _, v := range w.Main().Variables {
		if slices.Contains(names, v.Name) {
			for _, finding := range v.Findings {
				texts[finding.Text] = true
			}
		}
	}
	for _, note := range r.Notes {
		if name, _, leftOut := strings.Cut(note.Text, ", set by hand, "); leftOut && slices.Contains(names, name) {
			texts[note.Text] = true
		}
	}
	outcome.Warnings = slices.Sorted(maps.Keys(texts))
}

// Restart replaces a workload's pods, which gives them every saved change.
func (c *Client) Restart(ctx context.Context, t *Target, id model.WorkloadID) (*Outcome, error) {
	outcome, err := c.change(ctx, t, id, nil, true, func(*api.Environment) error { return nil })
	if err == nil {
		outcome.Unchanged = false
	}
	return outcome, err
}

// RestartPending restarts every workload that shows "restart to apply", and returns them.
func (c *Client) RestartPending(ctx context.Context, t *Target) (ids []model.WorkloadID, _ error) {
	err := c.update(ctx, t, func(e *api.Environment) error {
		ids = e.RestartToApply()
		restartIn(e, ids...)
		return nil
	})
	return ids, err
}
