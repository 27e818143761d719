package apply

import (
	"context"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
)

// autoscalerTargets finds the workloads whose replicas an autoscaler sets.
func autoscalerTargets(waves []Wave) map[Ref]bool {
	targets := map[Ref]bool{}
	for _, wave := range waves {
		for _, o := range wave.Objects {
			if name := o.GetKind(); name != "HorizontalPodAutoscaler" && name != "ScaledObject" {
				continue
			}
			target := at(o.Object, "spec.scaleTargetRef")
			ref := Ref{"apps", "Deployment", text(target, "name")}
			if name := text(target, "kind"); name != "" {
				ref.Kind = name
			}
			if group, _, ok := strings.Cut(text(target, "apiVersion"), "/"); ok {
				ref.Group = group
			}
			targets[ref] = true
		}
	}
	return targets
}

// handOverReplicas gives the replica count to another manager before we stop
// applying it. Otherwise adding an autoscaler would first scale the workload to
// one. From zero that is just what is wanted: it is how a sleeping one wakes.
func (p *pass) handOverReplicas(ctx context.Context, t *task, object fields, current *live) error {
	w := current.workload
	if !t.autoscaled || w == nil || !w.ownsReplicas || w.desired <= 1 || at(object, "spec")["replicas"] != nil {
		return nil
	}
	body, err := encode(fields{
		"apiVersion": t.GetAPIVersion(), "kind": t.ref.Kind,
		"metadata": fields{"name": t.ref.Name, "uid": current.uid},
		"spec":     fields{"replicas": w.desired},
	})
	if err == nil {
		_, err = p.write(ctx, t.kind, t.ref.Name, p.patchRequest(t.kind, types.ApplyPatchType, FieldManager+"-handover", body))
	}
	return err
}

// takeOverHandEdits makes the fields that kubectl has set ours, so that the next
// apply removes them: a value that someone edited cannot stand beside the
// valueFrom that replaces it. It says whether there was anything to take.
func (p *pass) takeOverHandEdits(ctx context.Context, t *task, object fields, current *live) (taken bool) {
	// A mistake in the manifest must not cost anyone their edits. A Service's
	// trial may fail merely because the live one holds its address or node port.
	isValid := sync.OnceValue(func() bool {
		err := p.tryCreate(ctx, t, object)
		return !apierrors.IsInvalid(err) || strings.Contains(err.Error(), "already allocated")
	})
	// The edit has just set off a rollout, whose every status update is a conflict.
	err := retry.RetryOnConflict(wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.5}, func() error {
		found, err := p.get(ctx, t.kind, t.ref.Name)
		if err != nil || found == nil || found.(metav1.Object).GetUID() != current.uid {
			return err
		}
		patch, err := mergeKubectlsFields(found)
		taken = err == nil && patch != nil && isValid()
		if taken {
			_, err = p.write(ctx, t.kind, t.ref.Name, p.patchRequest(t.kind, types.JSONPatchType, FieldManager, patch))
		}
		return err
	})
	return taken && err == nil
}

// mergeKubectlsFields returns a patch of managedFields, or nil if kubectl has set
// nothing but a rollout's restart.
func mergeKubectlsFields(object runtime.Object) ([]byte, error) {
	managers := sets.New[string]()
	entries := object.(metav1.Object).GetManagedFields()
	for i, e := range entries {
		if strings.HasPrefix(e.Manager, "kubectl") && e.Manager != "kubectl-rollout" && e.Subresource == "" {
			managers.Insert(e.Manager)
			entries[i].Operation = metav1.ManagedFieldsOperationUpdate // The only kind that csaupgrade merges.
		}
	}
	return csaupgrade.UpgradeManagedFieldsPatch(object, managers, FieldManager)
}
