package apply

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// AsleepGate is a scheduling gate that does for a Pod what suspend does for a Job: one that has
// finished stays finished, and any other runs only once the gate is gone.
const AsleepGate = "offshoot.dev/asleep"

func (t *task) isSleepingPod() bool {
	return t.ref.is("Pod") && slices.ContainsFunc(items(podSpec(t.ref, t.Object.Object), "schedulingGates"), func(gate fields) bool {
		return text(gate, "name") == AsleepGate
	})
}

func (t *task) isSuspended() bool { return at(t.Object.Object, "spec")["suspend"] == true }

// changesSuspension says that an unfinished Job is newly asked to pause or go on. With an
// unchanged stamp the difference is someone else's doing, such as a queue's, and stays.
func (t *task) changesSuspension(l *live) bool {
	return t.ref.is("Job") && l.outcome() == unfinished && l.stamp != t.stamp && l.workload.suspended != t.isSuspended()
}

// setSuspension sends no more than that, since the rest of the spec may differ from this run's.
func (p *pass) setSuspension(ctx context.Context, t *task, current *live) error {
	patch := fields{"spec": fields{"suspend": t.isSuspended()}}
	child(child(patch, "metadata"), "annotations")[stampAnnotation] = t.stamp.String()
	_, err := p.amend(ctx, t.kind, current, types.MergePatchType, patch)
	if err == nil {
		t.action = Updated
	}
	return err
}

const ttlField = "ttlSecondsAfterFinished"

// releaseTTL gives a Job its time to live only once the caller has stored how it ended. Any sooner,
// it could vanish while we are down, and we could neither trust that run nor safely repeat it.
// Kubernetes counts from the Job's end, so the late start costs no time.
func (p *pass) releaseTTL(ctx context.Context, t *task) {
	ttl, job := at(t.Object.Object, "spec")[ttlField], p.store.get(p.key(t.ref))
	if ttl == nil || job == nil || job.terminating || job.workload.expires || job.outcome() == unfinished {
		return
	}
	if stored := p.stored[t.ref.digest()]; stored.uid != digestOf(string(job.uid)) || stored.Outcome != job.outcome() {
		p.recheckIn(time.Second)
	} else if _, err := p.amend(ctx, t.kind, job, types.MergePatchType, fields{"spec": fields{ttlField: ttl}}); err != nil {
		p.result.Rejected = append(p.result.Rejected, reject(t.ref, err))
	}
}

// trackRun records how a Job or Pod ended, so that the outcome outlives it. It
// says whether the wanted run is over and the object gone or going.
func (p *pass) trackRun(ctx context.Context, t *task) (current *live, over bool, err error) {
	current, ended := p.store.getOrEnded(p.key(t.ref))
	rc := &t.receipt
	if last := cmp.Or(current, ended); last != nil && p.owns(last, *rc) {
		p.recordRun(t, last)
	}
	if current == nil && rc.Run == t.stamp.run && !rc.Gone {
		// To the watch, an object that lost a label is gone too.
		if current, err = p.look(ctx, t.kind, t.ref.Name); err != nil {
			return nil, false, err
		}
		rc.Gone = current == nil
	}
	gone := current == nil || current.terminating
	return current, gone && rc.Run == t.stamp.run && rc.Outcome != unfinished && !p.isRetried(t), nil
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
	if pod := podSpec(t.ref, object); pod != nil {
		delete(pod, "hostAliases")
		if current.workload.hostAliases != nil {
			pod["hostAliases"] = current.workload.hostAliases
		}
	}
	return p.update(ctx, t, object, current)
}

// runHealth completes the health of a Job or Pod from its receipt.
func (p *pass) runHealth(ctx context.Context, t *task, h Health, awaited bool) Health {
	// Only a deletion in this very moment can make it fail, and that brings another Sync.
	current, over, _ := p.trackRun(ctx, t)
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
