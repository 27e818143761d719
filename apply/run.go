package apply

import (
	"cmp"
	"context"
)

// trackRun records how a Job or Pod ended, so that the outcome outlives it. It
// says whether the wanted run is over and the object gone or going.
func (p *pass) trackRun(t *task) (current *live, over bool) {
	current, ended := p.store.getOrEnded(p.key(t.ref))
	rc := &t.receipt
	last := cmp.Or(current, ended)
	switch {
	case last != nil && p.owns(last, *rc):
		if p.recordRun(t, last); current == nil && rc.Outcome == unfinished {
			rc.Run = contentDigest{} // It was deleted midway, so that run does not count.
		}
	case last == nil && rc.Run == t.stamp.run && rc.Outcome == unfinished && at(t.Object.Object, "spec")["ttlSecondsAfterFinished"] != nil:
		// It went while nobody watched, and its TTL removes it only once it has
		// finished. Running a migration twice is the worse mistake.
		rc.Outcome = succeeded
	}
	gone := current == nil || current.terminating
	return current, gone && rc.Run == t.stamp.run && rc.Outcome != unfinished && !p.isRetried(t)
}

func (p *pass) recordRun(t *task, l *live) {
	rc := &t.receipt
	if uid := digestOf(string(l.uid)); rc.uid != uid {
		*rc = receipt{uid: uid}
	}
	rc.Run = cmp.Or(l.stamp.run, rc.Run)
	// A pod that is deleted midway ends as failed or succeeded, though it did neither.
	if killed := l.is("Pod") && l.deleting; killed || !runsToEnd(t) {
		return
	}
	if l.outcome() == failed && rc.Outcome != failed {
		rc.Retry = p.retry
	}
	rc.Outcome = l.outcome()
}

// runsToEnd tells a Job or hook from a Pod that serves.
func runsToEnd(t *task) bool {
	policy := text(podSpec(t.ref, t.Object.Object), "restartPolicy")
	return t.ref.is("Job") || policy == "Never" || policy == "OnFailure"
}

func (p *pass) isRetried(t *task) bool {
	return t.receipt.Outcome == failed && t.receipt.Retry != p.retry
}

func (p *pass) isSameRun(t *task, l *live) bool {
	return cmp.Or(l.stamp.run, t.receipt.Run) == t.stamp.run && !p.isRetried(t)
}

// convergeRun replaces a Job or Pod that must run again. Otherwise it changes
// only what can change under a run.
func (p *pass) convergeRun(ctx context.Context, t *task, object fields, current *live) error {
	if !p.isSameRun(t, current) {
		return p.recreate(ctx, t, object, current)
	}
	if t.Run != "" {
		_, err := p.relabel(ctx, t, current)
		if err == nil {
			t.action = Repaired
		}
		return err
	}
	if pod := podSpec(t.ref, object); pod != nil {
		if delete(pod, "hostAliases"); current.workload.hostAliases != nil {
			pod["hostAliases"] = current.workload.hostAliases
		}
	}
	return p.update(ctx, t, object, current)
}

// runHealth completes the health of a Job or Pod from its receipt.
func (p *pass) runHealth(t *task, h Health, awaited bool) Health {
	current, over := p.trackRun(t)
	switch {
	case over && t.receipt.Outcome == succeeded:
		return Health{Ref: t.ref, State: Ready, Ready: max(h.Ready, 1), Desired: max(h.Desired, 1)}
	case over:
		return Health{Ref: t.ref, State: Failed, Reason: t.ref.Kind + " failed, and has since been removed", Desired: 1}
	case current != nil && awaited && t.ref.is("Pod") && runsToEnd(t) && h.State == Ready && current.outcome() == unfinished:
		h.State, h.Reason = Progressing, "running"
	}
	return h
}
