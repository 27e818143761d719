package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"offshoot.dev/offshoot/apply"
	"offshoot.dev/offshoot/preview/api"
	"offshoot.dev/offshoot/render/report"
)

const historyLength = 10

// publish writes the report and then the status, each only if it changed.
func (p *pass) publish(ctx context.Context, o *outcome) error {
	reportErr := p.saveReport(ctx, o)
	status := p.status(o)
	p.announceChanges(ctx, o, status)
	if equality.Semantic.DeepEqual(status, p.state.status) {
		return reportErr
	}
	if err := p.writeStatus(ctx, p.env, status); err != nil {
		return errors.Join(reportErr, err)
	}
	p.announce(ctx, p.env, p.state.status.Conditions, o.verdict)
	p.state.status = status
	return reportErr
}

func (p *pass) saveReport(ctx context.Context, o *outcome) error {
	if o.state == api.StateRemoving || (o.report == nil && len(o.problems) == 0 && !p.state.report.Exists()) {
		return nil
	}
	// A report that cannot be read is replaced.
	previous, _ := p.state.report.Value()
	next := o.report
	switch {
	case next != nil:
		next.Changes = p.changesOf(o, previous)
	case previous != nil:
		next = previous
	default:
		next = &report.Report{
			Application: p.settings.Application, Environment: p.settings.Environment, Branch: p.settings.Branch,
			Mode: p.settings.Mode, Namespace: p.settings.Namespace(),
		}
	}
	next.Problems = o.problems
	return p.state.report.Save(ctx, p.client, next)
}

// changesOf returns what the running commit changed: the writes from its first apply until
// its last wave, and not those of later restarts, repairs or sleep.
func (p *pass) changesOf(o *outcome, previous *report.Report) (changes []report.Change) {
	if previous != nil && previous.Commit == o.report.Commit && previous.Commit != "" {
		if changes = previous.Changes; !p.state.rollingOut {
			return changes
		}
	} else if o.report.Commit == "" && len(o.changes) == 0 && previous != nil {
		return previous.Changes
	}
	p.state.rollingOut = !o.complete
	return addChanges(changes, o.changes, previous, o.report)
}

func (p *pass) status(o *outcome) api.EnvironmentStatus {
	status := *p.state.status.DeepCopy()
	status.ObservedGeneration, status.State, status.Report = p.env.Generation, o.state, p.state.report.Digest()
	if p.app != nil && o.state != api.StateRemoving {
		status.Namespace, status.ApplicationGeneration = p.settings.Namespace(), p.app.Generation
	}
	o.mark(&status.Conditions, p.env.Generation)
	if p.emptied {
		status.Commit, status.URL, status.Workloads, status.Receipts = "", "", nil, ""
	}
	if o.report == nil {
		return status
	}
	status.Workloads, status.Receipts, status.URL = o.workloads, o.receipts, ""
	if len(o.report.URLs) > 0 {
		status.URL = o.report.URLs[0].URL
	}
	reason, message := unresolved(o.report)
	markResolved(&status.Conditions, p.env.Generation, reason, message)
	if revision := p.memory.Revision; revision.Commit != status.Commit {
		status.Commit = revision.Commit
		status.History = slices.Insert(status.History, 0, api.Applied{Commit: revision.Commit, Subject: revision.Subject, Time: now()})
		status.History = status.History[:min(len(status.History), historyLength)]
	}
	return status
}

func (p *pass) announceChanges(ctx context.Context, o *outcome, status api.EnvironmentStatus) {
	if since := p.env.Spec.ActiveAt; since != nil && status.Commit != p.state.status.Commit && p.state.status.Commit != "" && status.Commit != "" {
		p.metrics.pushToApplied.Observe(time.Since(since.Time).Seconds())
	}
	var repaired []string
	for _, change := range o.changes {
		p.metrics.writes.WithLabelValues(string(change.Action)).Inc()
		if change.Action == apply.Repaired {
			repaired = append(repaired, change.String())
		}
	}
	if len(repaired) > 0 {
		p.events.Eventf(p.env, nil, corev1.EventTypeNormal, "DriftRepaired", "Apply", "%s", cut("repaired "+firstFew(repaired), maxEventMessage))
	}
	if len(o.changes) > 0 {
		log.FromContext(ctx).Info("applied", "written", len(o.changes), "repaired", len(repaired))
	}
}
