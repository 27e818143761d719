package apply

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// verdict is an object's health, and what follows from it.
type verdict struct {
	Health
	// due is when, in Unix seconds, the health changes with no event.
	due int64
	// stuck lists the pods that keep a StatefulSet from rolling on.
	stuck []*live
}

func (v verdict) equal(o verdict) bool {
	return v.Health == o.Health && v.due == o.due && len(v.stuck) == len(o.stuck)
}

// healthSources lists the other kinds that explain a workload's health.
func healthSources(ref Ref) []kind {
	if !isWorkload(ref) || ref.is("CronJob") {
		return nil
	}
	failedCreate, failedMount := builtin("Event"), builtin("Event")
	failedCreate.fields, failedMount.fields = "reason=FailedCreate", "reason=FailedMount"
	return []kind{builtin("Pod"), builtin("ReplicaSet"), builtin(claimKind), failedCreate, failedMount}
}

// health judges an object. The warning is Pod Security's, from its last apply.
func (s *store) health(k key, warning string) verdict {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.assess(s.present(k), warning, s.now())
}

// assess is health for callers that hold the lock. It returns the zero verdict
// for nil and for kinds that have no health.
func (s *store) assess(l *live, warning string, now time.Time) verdict {
	switch {
	case l == nil:
		return verdict{}
	case l.claim != nil:
		return verdict{Health: s.claimHealth(l)}
	case l.workload == nil || !isWorkload(l.Ref):
		return verdict{}
	}
	w := l.workload
	v := verdict{Health: Health{Ref: l.Ref, State: Ready, Ready: int(min(w.ready, w.desired)), Desired: int(w.desired)}}
	if w.done {
		return v
	}
	v.State, v.Reason = Progressing, "waiting for its pods"
	if runsOnce(l.Ref) {
		v.Reason = "running"
	}
	t := s.diagnose(l, warning)
	switch {
	case w.outcome == failed:
		v.State, v.Reason = Failed, strings.TrimSuffix(l.Kind+" failed: "+t.reason, ": ")
	case t.from > now.Unix():
		v.due = t.from
	case t.fatal:
		v.State, v.Reason = Failed, t.reason
	case t.reason != "":
		v.Reason = t.reason
	}
	if w.rolls && w.observed {
		v.stuck = s.stuckPods(l)
	}
	if stranded := s.strandedPods(l); len(stranded) > 0 {
		if due := w.since + collectorPatience; due > now.Unix() {
			v.due = min(cmp.Or(v.due, due), due)
		} else {
			v.stuck = append(v.stuck, stranded...)
		}
	}
	return v
}

// diagnose finds the most telling trouble of a workload that is not ready.
func (s *store) diagnose(l *live, warning string) trouble {
	if l.is("Pod") {
		return s.podTrouble(l)
	}
	var t trouble
	pods, newest := int32(0), l.workload.since
	maker := s.podMaker(l)
	for p := range s.currentPods(maker) {
		t = worse(t, s.podTrouble(p))
		newest = max(newest, p.workload.since)
		if p.workload.outcome != failed {
			pods++
		}
	}
	if maker != nil && pods < l.workload.desired && l.workload.outcome == unfinished {
		if maker.is("ReplicaSet") {
			t = worse(t, maker.workload.trouble)
		} else {
			t = worse(t, s.eventTrouble(maker, newest))
		}
	}
	if t.reason == "" && pods == 0 && warning != "" {
		// Not fatal until a pod is refused: the namespace may only warn.
		t.reason = podSecurityReason(warning)
	}
	if own := l.workload.trouble; own.fatal && l.workload.observed {
		return trouble{reason: cmp.Or(t.reason, own.reason), fatal: true}
	}
	return t
}

// podMaker returns the object that makes the pods of a workload's present spec,
// or nil while that is not known.
func (s *store) podMaker(l *live) *live {
	if !l.is("Deployment") {
		// A DaemonSet or StatefulSet whose pods are refused may never report on its spec.
		return l
	}
	for rs := range s.byParent[l.uid] {
		if l.workload.observed && rs.is("ReplicaSet") && rs.workload.revision == l.workload.revision {
			return rs
		}
	}
	return nil
}

func (s *store) currentPods(maker *live) iter.Seq[*live] {
	return func(yield func(*live) bool) {
		if maker == nil || !maker.workload.observed && !maker.is("ReplicaSet") {
			return
		}
		revised := maker.is("StatefulSet") || maker.is("DaemonSet")
		for p := range s.byParent[maker.uid] {
			current := p.is("Pod") && !p.terminating && (!revised || p.workload.revision == maker.workload.revision)
			if current && !yield(p) {
				return
			}
		}
	}
}

func (s *store) podTrouble(p *live) trouble {
	if p.workload.done {
		return trouble{}
	}
	for _, name := range p.workload.claims {
		if c := s.present(key{p.namespace, Ref{Kind: claimKind, Name: name}}); c != nil && c.claim.phase != corev1.ClaimBound {
			return trouble{reason: fmt.Sprintf("claim %s is not bound to a volume; check its storage class", name)}
		}
	}
	if p.workload.mounting {
		return worse(p.workload.trouble, s.eventTrouble(p, 0))
	}
	return p.workload.trouble
}

// eventTrouble returns the worst of what has happened to an object since a time.
func (s *store) eventTrouble(l *live, since int64) (t trouble) {
	for e := range s.byParent[l.uid] {
		if e.is("Event") && e.workload.since >= since {
			t = worse(t, e.workload.trouble)
		}
	}
	return t
}

// stuckPods finds unready pods of a superseded revision. A StatefulSet waits for
// them to become ready before it replaces them, so a revert would never arrive.
func (s *store) stuckPods(set *live) (stuck []*live) {
	for p := range s.byParent[set.uid] {
		if !p.is("Pod") || p.terminating || s.deleted[p.uid] || p.workload.done || p.workload.revision == set.workload.revision {
			continue
		}
		// Below the partition a pod would only come back as it was.
		if ordinal, err := strconv.Atoi(strings.TrimPrefix(p.Name, set.Name+"-")); err == nil && ordinal >= int(set.workload.partition) {
			stuck = append(stuck, p)
		}
	}
	return stuck
}

// collectorPatience is how many seconds Kubernetes gets to remove the pods of a deleted StatefulSet.
const collectorPatience = 15

// strandedPods finds the pods of an earlier StatefulSet of the same name, which hold the names that
// this one needs. A garbage collector that lists again after an outage takes a deletion and
// our quick repair for one update, and never removes them.
func (s *store) strandedPods(set *live) (stranded []*live) {
	if !set.is("StatefulSet") {
		return nil
	}
	for p := range s.byOwner[set.owner.Value()] {
		earlier := p.is("Pod") && p.namespace == set.namespace && p.parent != nil && p.parent.Ref == set.Ref && p.parent.uid != set.uid
		if earlier && p.workload.since <= set.workload.since && !p.terminating && !s.deleted[p.uid] {
			stranded = append(stranded, p)
		}
	}
	return stranded
}

// claimHealth holds nothing against an unbound claim that no pod waits for: many
// storage classes bind only when the first pod comes.
func (s *store) claimHealth(c *live) Health {
	switch c.claim.phase {
	case corev1.ClaimBound:
		return Health{Ref: c.Ref, State: Ready}
	case corev1.ClaimLost:
		return Health{Ref: c.Ref, State: Failed, Reason: "its volume is gone"}
	}
	for p := range s.byOwner[c.owner.Value()] {
		if p.workload != nil && slices.Contains(p.workload.claims, c.Name) {
			return Health{Ref: c.Ref, State: Progressing, Reason: "not bound to a volume; check its storage class"}
		}
	}
	return Health{Ref: c.Ref, State: Ready, Reason: "not bound yet; no pod is waiting for it"}
}
