package place

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"offshoot.dev/offshoot/fixtures/cluster"
	"offshoot.dev/offshoot/render/model"
)

func TestAnAPIServerAcceptsEveryPlacement(t *testing.T) {
	client := dynamic.NewForConfigOrDie(cluster.New(t, cluster.Options{}).Config)
	apply := func(t *testing.T, o *model.Object) {
		t.Helper()
		u := o.Unstructured()
		resource, _ := meta.UnsafeGuessKindToResource(u.GroupVersionKind())
		if _, err := client.Resource(resource).Namespace(u.GetNamespace()).Apply(t.Context(), u.GetName(), u, metav1.ApplyOptions{FieldManager: "test"}); err != nil {
			t.Errorf("%s: %v", o.Ref(), err)
		}
	}
	// Each application goes to sleep, wakes, and then turns from copies into aliases.
	placeEveryWay := func(t *testing.T, app string, head *model.Declared) {
		t.Helper()
		for _, step := range []struct {
			mode   model.Mode
			asleep bool
			base   *model.Declared
		}{{mode: model.ModeFull, asleep: true}, {mode: model.ModeFull}, {mode: model.ModeShared}, {mode: model.ModeShared, base: head}} {
			s := settings(step.mode)
			s.Application, s.Asleep, s.TLSSecret, s.RegistrySecret = app, step.asleep, "tls", "pull"
			apply(t, declare(t, object("v1", "Namespace", s.Namespace(), "")).Objects[0])
			for _, o := range place(t, head, step.base, s).Objects {
				apply(t, o)
			}
		}
	}
	const pods = "template: {metadata: {labels: {app: a, controller-uid: old, job-name: a}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}"
	placeEveryWay(t, "shop", declare(t,
		service("web", "type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30001, allocateLoadBalancerNodePorts: true, "+
			"loadBalancerClass: example.com/lb, loadBalancerSourceRanges: [192.0.2.0/24]"),
		object("batch/v1", "Job", "a, uid: old, resourceVersion: '7'", "spec: {selector: {matchLabels: {controller-uid: old}}, "+pods+"}"),
		object("networking.k8s.io/v1", "Ingress", "web", "spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}"),
		policy("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}"),
	))
	t.Run("real applications", func(t *testing.T) {
		for app, data := range realFiles(t, "apps/*/manifests.yaml") {
			placeEveryWay(t, app, readManifests(t, data))
		}
	})
}
