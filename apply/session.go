package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// session makes the requests of one Sync or Remove, as its owner's user.
type session struct {
	*Applier
	owner  Owner
	urgent bool
	// patience gives the end of the time for retrying refusals. It starts when
	// first needed, and is shared so that many refused objects wait only once.
	patience func() time.Time
}

// session is not patient after a setback: by then no binding is fresh.
func (a *Applier) session(o Owner, urgent bool, setbacks int) *session {
	patience := bindingPatience
	if setbacks > 0 {
		patience = 0
	}
	return &session{a, o, urgent, sync.OnceValue(func() time.Time { return time.Now().Add(patience) })}
}

// watched returns once the store holds the owner's objects of a kind.
func (s *session) watched(ctx context.Context, k kind) error {
	err := s.watches.await(ctx, s.owner, k, k.clusterScope())
	// Events only add detail to health, which is not worth a watch per namespace.
	if apierrors.IsForbidden(err) && k.fields == "" {
		err = patiently(ctx, s.patience(), func() error { return s.watches.await(ctx, s.owner, k, k.scopeFor(s.owner)) })
	}
	if err != nil {
		return fmt.Errorf("watch %s: %w", k.resource, err)
	}
	return nil
}

func (s *session) key(ref Ref) key { return key{s.owner.Namespace, ref} }

func (s *session) request(verb string, k kind) *rest.Request {
	return s.client.request(verb, k, s.owner.Namespace, s.owner.User)
}

// get reads an object past the watch. It returns nil if there is none.
func (s *session) get(ctx context.Context, k kind, name string) (runtime.Object, error) {
	result, err := s.client.send(ctx, s.request(http.MethodGet, k).Name(name), s.urgent)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return result.Get()
}

// look is get, trimmed.
func (s *session) look(ctx context.Context, k kind, name string) (*live, error) {
	object, err := s.get(ctx, k, name)
	if object == nil {
		return nil, err
	}
	return trim(k, object), err
}

// list reads, past the watch, the objects of a kind that carry the owner's labels.
func (s *session) list(ctx context.Context, k kind) ([]*live, error) {
	selector := fmt.Sprintf("%s=%s,%s=%s", ApplicationLabel, s.owner.Application, EnvironmentLabel, s.owner.Environment)
	r := s.client.listRequest(k, s.owner.Namespace, s.owner.User).Param("labelSelector", selector)
	result, err := s.client.send(ctx, r, s.urgent)
	if err != nil {
		return nil, err
	}
	list, err := result.Get()
	if err != nil {
		return nil, err
	}
	var found []*live
	err = meta.EachListItem(list, func(object runtime.Object) error {
		found = append(found, trim(k, object))
		return nil
	})
	return found, err
}

// reply is the API server's answer to a write.
type reply struct {
	// live is nil when the object is gone.
	*live
	podSecurity string
}

// write sends a request that changes one object. The answer goes straight into
// the store, which is then never behind our own writes and knows their echo.
func (s *session) write(ctx context.Context, k kind, name string, r *rest.Request) (reply, error) {
	w := s.store.beginWrite(s.key(Ref{k.Group, k.Kind, name}))
	answer, err := s.exchange(ctx, k, r.Name(name))
	s.store.endWrite(w, answer.live, s.watches.running(s.owner, k))
	return answer, err
}

func (s *session) exchange(ctx context.Context, k kind, r *rest.Request) (answer reply, err error) {
	var result rest.Result
	err = patiently(ctx, s.patience(), func() (err error) {
		result, err = s.client.send(ctx, r, s.urgent)
		return err
	})
	if err != nil {
		return answer, err
	}
	object, err := result.Get()
	if _, isStatus := object.(*metav1.Status); err != nil || isStatus {
		return answer, err
	}
	answer.live = trim(k, object)
	for _, w := range result.Warnings() {
		if objection, ok := strings.CutPrefix(w.Text, "would violate PodSecurity "); ok {
			answer.podSecurity = objection
		}
	}
	return answer, nil
}

func (s *session) patchRequest(k kind, how types.PatchType, manager string, body []byte) *rest.Request {
	r := s.request(http.MethodPatch, k).SetHeader("Content-Type", string(how)).Param("fieldManager", manager).Body(body)
	if how == types.ApplyPatchType {
		// An apply refuses unknown fields regardless. Validation would only parse
		// the body again, for repeated keys that ours cannot have.
		r.Param("force", "true").Param("fieldValidation", metav1.FieldValidationIgnore)
	}
	return r
}

// amend changes a few fields of a live object, and of no later one of its name.
func (s *session) amend(ctx context.Context, k kind, l *live, how types.PatchType, patch fields) (reply, error) {
	child(patch, "metadata")["uid"] = l.uid
	body, err := json.Marshal(patch)
	if err != nil {
		return reply{}, err
	}
	return s.write(ctx, k, l.Name, s.patchRequest(k, how, FieldManager+"-amend", body))
}

// delete deletes a live object, and no later one of its name, with its
// dependents. It returns the object if something still holds it.
func (s *session) delete(ctx context.Context, k kind, l *live) (*live, error) {
	if l.terminating {
		return l, nil
	}
	body, err := json.Marshal(metav1.DeleteOptions{
		Preconditions:     metav1.NewUIDPreconditions(string(l.uid)),
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil {
		return l, err
	}
	r := s.request(http.MethodDelete, k).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body)
	w := s.store.beginWrite(l.key)
	answer, err := s.exchange(ctx, k, r.Name(l.Name))
	switch {
	case err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
		s.store.endWrite(w, nil, nil)
		return l, err
	case answer.live != nil && answer.terminating:
		s.store.endWrite(w, answer.live, s.watches.running(s.owner, k))
		return answer.live, nil
	}
	s.store.endDelete(w, l.uid)
	return nil, nil
}

// owns says whether an object is the owner's, given the receipt for its name.
func (s *session) owns(l *live, rc receipt) bool {
	if l.managed && l.stamp != (stamp{}) {
		return l.stamp.owner == s.owner.digest()
	}
	return l.owner.Value() == s.owner.key() || rc.uid == digestOf(string(l.uid))
}
