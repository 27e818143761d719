package apply

import (
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// changesHeadlessness is checked before the apply, because the server lets a
// headless Service silently stay so.
func changesHeadlessness(object fields, current *live) bool {
	spec := at(object, "spec")
	if current.service == nil || text(spec, "type") == string(corev1.ServiceTypeExternalName) {
		return false
	}
	ips, _ := spec["clusterIPs"].([]any)
	if text(spec, "clusterIP") == corev1.ClusterIPNone || len(ips) > 0 && ips[0] == corev1.ClusterIPNone {
		return len(current.service.ips) > 0
	}
	return current.service.headless
}

// recreate replaces an object that cannot be changed in place, once the server
// has agreed that it would accept the new one.
func (p *pass) recreate(ctx context.Context, t *task, object fields, current *live) error {
	if err := p.tryCreate(ctx, t, object); err != nil {
		return err
	}
	if t.ref.is("StatefulSet") {
		if err := p.retainClaims(ctx, t, current); err != nil {
			return err
		}
	}
	held, err := p.delete(ctx, t.kind, current)
	if err != nil {
		return err
	}
	if held != nil {
		t.waiting = held.heldBy()
		return nil
	}
	if _, err = p.apply(ctx, t, object, nil); err == nil {
		t.action = Recreated
	}
	return err
}

// tryCreate asks whether the object would be accepted if its name were free. The
// server validates and admits it before it finds that it is not.
func (p *pass) tryCreate(ctx context.Context, t *task, object fields) error {
	body, err := encode(object)
	if err != nil {
		return err
	}
	r := p.request(http.MethodPost, t.kind).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).
		Param("dryRun", metav1.DryRunAll).Param("fieldValidation", metav1.FieldValidationStrict)
	_, err = p.client.send(ctx, r, p.urgent)
	if apierrors.IsAlreadyExists(err) || exceedsQuota(err) { // The quota counts the old object too.
		return nil
	}
	return err
}
