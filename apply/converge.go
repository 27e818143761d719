package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// noVersion is a resource version that no object has. An apply that carries it
// creates a missing object and conflicts with an existing one, so we never
// touch a stranger's object and need not look first.
const noVersion = "1"

func checkName(ref Ref) error {
	if ref.Name == "" {
		return fault("it has no metadata.name; generateName cannot be applied")
	}
	if problems := rest.IsValidPathSegmentName(ref.Name); len(problems) > 0 {
		return fault("its name " + strings.Join(problems, ", "))
	}
	return nil
}

// isDue decides, with no request, whether a task needs one. Behind an obstacle
// in an earlier wave edits are still undone, but nothing new or missing is applied.
func (p *pass) isDue(ctx context.Context, t *task, obstacle string) bool {
	if t.settled() || p.isBeyondRights(t) {
		return false
	}
	current := p.store.get(p.key(t.ref))
	if runsOnce(t.ref) {
		var over bool
		if current, over, t.err = p.trackRun(ctx, t); over || t.err != nil {
			return false
		}
	}
	if t.isSleepingPod() {
		if current != nil && p.owns(current, t.receipt) && current.outcome() == unfinished {
			p.discard(ctx, t.kind, current)
		}
		return false
	}
	applied := current != nil && p.hasContent(t, current)
	switch {
	case applied && !current.terminating && t.changesSuspension(current):
		t.waiting = obstacle
		return obstacle == ""
	case applied && !current.terminating && !p.hasDrifted(t, current):
		t.receipt.uid = digestOf(string(current.uid))
		return false
	case obstacle != "" && !applied:
		t.waiting = obstacle
		return false
	case applied && !current.terminating && !p.mayRepair():
		p.recheckIn(repairInterval)
		return false
	case current == nil && t.receipt.uid != (digest{}) && !p.mayRepair():
		t.waiting = "something keeps deleting it"
		p.recheckIn(repairInterval)
		return false
	}
	return true
}

// hasContent says whether the live object was applied from what we have now.
func (p *pass) hasContent(t *task, l *live) bool {
	if runsOnce(t.ref) {
		return p.isSameRun(t, l) && (t.Run != "" || l.stamp == t.stamp)
	}
	return l.stamp == t.stamp
}

func (p *pass) hasDrifted(t *task, l *live) bool {
	if l.owner.Value() != p.owner.key() || l.shard != p.owner.Shard {
		return true
	}
	return !t.toleratesEdits() && (!l.managed || l.fingerprint != t.receipt.fingerprint)
}

// toleratesEdits says that only the object's labels are repaired. With Run, we
// may no longer have the content that a repair would need.
func (t *task) toleratesEdits() bool { return t.Editable || runsOnce(t.ref) && t.Run != "" }

// converge makes one object right. It trusts the store, and looks for itself
// only when the server says that the object is not the one expected.
func (p *pass) converge(ctx context.Context, t *task) error {
	current := p.store.get(p.key(t.ref))
	for range 3 {
		err := p.convergeFrom(ctx, t, current)
		if !apierrors.IsConflict(err) && !blames(err, "metadata.uid") {
			return p.skipIfBeyondRights(t, err)
		}
		if current, err = p.look(ctx, t.kind, t.ref.Name); err != nil {
			return err
		}
	}
	return errors.New("something else keeps replacing it")
}

func (p *pass) convergeFrom(ctx context.Context, t *task, current *live) error {
	if current != nil && !p.owns(current, t.receipt) {
		return foreign(current)
	}
	if current != nil && current.terminating {
		t.waiting = current.heldBy()
		return nil
	}
	object, err := normalize(p.owner, t)
	switch {
	case err != nil:
		return err
	case current == nil:
		return p.create(ctx, t, object)
	case p.hasContent(t, current) && t.changesSuspension(current):
		return p.setSuspension(ctx, t, current)
	case p.hasContent(t, current) && t.toleratesEdits():
		if _, err = p.relabel(ctx, t, current); err == nil {
			t.action = Repaired
		}
		return err
	case runsOnce(t.ref):
		return p.convergeRun(ctx, t, object, current)
	case changesHeadlessness(object, current):
		return p.recreate(ctx, t, object, current)
	}
	return p.update(ctx, t, object, current)
}

func foreign(l *live) error {
	if o := l.owner.Value(); o.application != "" && o.environment != "" {
		return fault(fmt.Sprintf("it already exists and belongs to %s/%s; rename one of the two", o.application, o.environment))
	}
	return fault("it already exists and was not made by Offshoot, which never takes an object over; rename it, or delete the existing one")
}

func (p *pass) create(ctx context.Context, t *task, object fields) error {
	action := Created
	if t.receipt.uid != (digest{}) {
		action = Repaired
		if runsOnce(t.ref) && (t.receipt.Run != t.stamp.run || t.receipt.Outcome == failed) {
			action = Recreated
		}
	}
	_, err := p.apply(ctx, t, object, nil)
	if err == nil {
		t.action = action
	}
	return err
}

func (p *pass) update(ctx context.Context, t *task, object fields, current *live) error {
	if err := p.handOverReplicas(ctx, t, object, current); err != nil {
		return err
	}
	answer, err := p.apply(ctx, t, object, current)
	if blames(err, strings.Fields(t.kind.traits().immutable)...) {
		return p.recreate(ctx, t, object, current)
	}
	if refusesResize(object, current, err) {
		at(object, "spec.resources.requests")["storage"] = current.claim.size
		answer, err = p.apply(ctx, t, object, current)
	}
	if apierrors.IsInvalid(err) && !blames(err, "metadata.uid") && p.takeOverHandEdits(ctx, t, object, current) {
		answer, err = p.apply(ctx, t, object, current)
	}
	if err == nil && answer.shard != p.owner.Shard {
		answer, err = p.relabel(ctx, t, answer.live) // Someone else added the label, so an apply leaves it.
	}
	switch {
	case err != nil:
		return err
	case current.stamp != t.stamp && current.stamp != (stamp{}):
		t.action = Updated
	case answer.version != current.version && (answer.fingerprint != current.fingerprint || current.shard != answer.shard):
		t.action = Repaired
	}
	return nil
}

// apply sends the object, to create it if current is nil and else to change
// that very object, and writes the task's receipt.
func (p *pass) apply(ctx context.Context, t *task, object fields, current *live) (reply, error) {
	precondition, value := "resourceVersion", noVersion
	if current != nil {
		precondition, value = "uid", string(current.uid)
	}
	metadata := child(object, "metadata")
	metadata[precondition] = value
	body, err := encode(object)
	delete(metadata, precondition)
	if err != nil {
		return reply{}, err
	}
	answer, err := p.write(ctx, t.kind, t.ref.Name, p.patchRequest(t.kind, types.ApplyPatchType, FieldManager, body))
	if err != nil {
		return answer, err
	}
	if current == nil {
		t.receipt = receipt{}
	}
	t.receipt.uid, t.receipt.fingerprint = digestOf(string(answer.uid)), answer.fingerprint
	t.receipt.Run, t.receipt.Refused, t.receipt.warning = t.stamp.run, digest{}, answer.podSecurity
	return answer, nil
}

// relabel puts the owner's labels back, and changes nothing else.
func (p *pass) relabel(ctx context.Context, t *task, current *live) (reply, error) {
	patch := fields{}
	labels := setOwnerLabels(child(patch, "metadata"), p.owner)
	labels[ShardLabel] = nil
	if p.owner.Shard != "" {
		labels[ShardLabel] = p.owner.Shard
	}
	return p.amend(ctx, t.kind, current, types.MergePatchType, patch)
}
