// Package tenancy makes an application's namespaces and says who may act in them: the
// application's own service account, and the people who hold Offshoot's roles.
// What runs in them is left to apply.
package tenancy

import (
	"context"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"offshoot.dev/offshoot/preview/api"
	"offshoot.dev/offshoot/preview/internal/watched"
	"offshoot.dev/offshoot/render/model"
)

const (
	enforceLabel = "pod-security.kubernetes.io/enforce"
	warnLabel    = "pod-security.kubernetes.io/warn"
)

// Account returns the user that an application's objects are applied as. It need not exist.
func Account(controllerNamespace, application string) string {
	return "system:serviceaccount:" + controllerNamespace + ":" + accountName(application)
}

func accountName(application string) string { return "app-" + application }

// Refusal is a namespace that may not be used. No retry helps until it, or the Application, changes.
type Refusal struct{ Message string }

func (r *Refusal) Error() string { return r.Message }

// Claim is an application's use of a namespace.
type Claim struct {
	Namespace string
	// Environment is set when the namespace is one preview's alone, and goes with it.
	Environment string
	// Baseline marks a namespace that the Application may name, and so need not be ours.
	Baseline bool
}

// Keeper keeps namespaces and their bindings right. It is safe for concurrent use.
type Keeper struct {
	client client.Client
	locks  keymutex.KeyMutex
}

// NewKeeper takes a client that reads from watches, so that what is right costs no request.
func NewKeeper(c client.Client) *Keeper {
	return &Keeper{client: c, locks: keymutex.NewHashed(64)}
}

// Ensure makes the namespace ready for the application's objects.
func (k *Keeper) Ensure(ctx context.Context, app *api.Application, claim Claim) error {
	if claim.Baseline {
		if err := k.AdmitBaseline(ctx, app, claim.Namespace); err != nil {
			return err
		}
	}
	k.locks.LockKey(claim.Namespace)
	defer func() { _ = k.locks.UnlockKey(claim.Namespace) }()

	namespace, err := k.namespace(ctx, app, claim)
	if err != nil {
		return fmt.Errorf("make namespace %s: %w", claim.Namespace, err)
	}
	ours, err := admit(app, claim, namespace)
	if err != nil {
		return err
	}
	if ours {
		if err := k.label(ctx, namespace, labels(app, claim)); err != nil {
			return fmt.Errorf("label namespace %s: %w", claim.Namespace, err)
		}
	}
	if err := k.bindAll(ctx, app, claim.Namespace, ours); err != nil {
		return fmt.Errorf("bind roles in namespace %s: %w", claim.Namespace, err)
	}
	return nil
}

// Restore makes a namespace's bindings right again if it still exists, so that objects can be removed from it.
func (k *Keeper) Restore(ctx context.Context, app *api.Application, claim Claim) error {
	var namespace corev1.Namespace
	if err := k.client.Get(ctx, client.ObjectKey{Name: claim.Namespace}, &namespace); err != nil {
		return client.IgnoreNotFound(err)
	}
	if _, refused := admit(app, claim, &namespace); refused == nil {
		return k.Ensure(ctx, app, claim)
	}
	return nil
}

// AdmitBaseline refuses a namespace that cannot be the baseline's, whether we deploy there or only copy
// from there. Files can choose it, so what is plainly someone else's must be named by the Application.
func (k *Keeper) AdmitBaseline(ctx context.Context, app *api.Application, name string) error {
	var namespace corev1.Namespace
	if err := k.client.Get(ctx, client.ObjectKey{Name: name}, &namespace); client.IgnoreNotFound(err) != nil {
		return err
	}
	var whose string
	switch owner := namespace.Labels[model.ApplicationLabel]; {
	case name == app.Namespace:
		whose = "the controller's own"
	case app.HasRepository() && (name == model.Workspace(app.Name) || strings.HasPrefix(name, app.Name+"-preview-")):
		whose = "for previews"
	case name == app.Spec.BaselineNamespace:
		return nil
	case strings.HasPrefix(name, "kube-"):
		whose = "Kubernetes' own"
	case owner != "" && owner != app.Name:
		whose = "application " + owner + "'s"
	default:
		return nil
	}
	return &Refusal{fmt.Sprintf("namespace %s is %s; say where the baseline lives with connect --baseline-namespace", name, whose)}
}

// admit reports whether we made the namespace for this application, or refuses it.
func admit(app *api.Application, claim Claim, namespace *corev1.Namespace) (ours bool, err error) {
	ours = owns(app.Name, claim, namespace)
	switch {
	case !namespace.DeletionTimestamp.IsZero():
		return false, &Terminating{namespace}
	case ours || (claim.Baseline && app.Spec.BaselineNamespace == namespace.Name):
		return ours, nil
	case claim.Baseline && app.HasRepository():
		return false, &Refusal{fmt.Sprintf("namespace %s exists and Offshoot did not make it for this application; "+
			"to deploy there, name it with connect --baseline-namespace %[1]s", namespace.Name)}
	}
	return false, &Refusal{fmt.Sprintf("namespace %s exists and Offshoot did not make it for this application; "+
		"delete it, or use another name", namespace.Name)}
}

func owns(application string, claim Claim, namespace *corev1.Namespace) bool {
	return namespace.Labels[model.ApplicationLabel] == application && namespace.Labels[model.EnvironmentLabel] == claim.Environment
}

// Terminating is a namespace that must finish going before it can be made again.
type Terminating struct{ namespace *corev1.Namespace }

func (t *Terminating) Error() string {
	message := "waiting for namespace " + t.namespace.Name + " to finish being deleted"
	for _, condition := range t.namespace.Status.Conditions {
		if condition.Type == corev1.NamespaceFinalizersRemaining && condition.Status == corev1.ConditionTrue {
			message += ": " + condition.Message
		}
	}
	return message
}

func labels(app *api.Application, claim Claim) map[string]string {
	all := map[string]string{model.ApplicationLabel: app.Name, enforceLabel: app.Spec.PodSecurity, warnLabel: app.Spec.PodSecurity}
	if claim.Environment != "" {
		all[model.EnvironmentLabel] = claim.Environment
	}
	return all
}

func (k *Keeper) namespace(ctx context.Context, app *api.Application, claim Claim) (*corev1.Namespace, error) {
	namespace := &corev1.Namespace{}
	key := client.ObjectKey{Name: claim.Namespace}
	if err := k.client.Get(ctx, key, namespace); !apierrors.IsNotFound(err) {
		return namespace, err
	}
	namespace.ObjectMeta = metav1.ObjectMeta{Name: claim.Namespace, Labels: labels(app, claim)}
	if err := k.client.Create(ctx, namespace); client.IgnoreAlreadyExists(err) != nil {
		return nil, err
	}
	return namespace, k.awaitWatch(ctx, namespace, "")
}

func (k *Keeper) label(ctx context.Context, namespace *corev1.Namespace, want map[string]string) error {
	before := namespace.DeepCopy()
	maps.Copy(namespace.Labels, want)
	if maps.Equal(namespace.Labels, before.Labels) {
		return nil
	}
	if err := k.client.Patch(ctx, namespace, client.MergeFrom(before)); err != nil {
		return err
	}
	return k.awaitWatch(ctx, namespace, before.ResourceVersion)
}

// awaitWatch returns when the watch has moved past an object's old version, so that the next
// caller does not repeat our write. It reads memory only.
func (k *Keeper) awaitWatch(ctx context.Context, object client.Object, old string) error {
	if object.GetResourceVersion() == old && old != "" {
		return nil
	}
	return watched.Await(ctx, k.client, object, func(exists bool) bool { return exists && object.GetResourceVersion() != old })
}

// Delete deletes a namespace if we made it for this claim.
func (k *Keeper) Delete(ctx context.Context, application string, claim Claim) error {
	var namespace corev1.Namespace
	if err := k.client.Get(ctx, client.ObjectKey{Name: claim.Namespace}, &namespace); err != nil {
		return client.IgnoreNotFound(err)
	}
	if !owns(application, claim, &namespace) || !namespace.DeletionTimestamp.IsZero() {
		return nil
	}
	if err := k.client.Delete(ctx, &namespace, client.Preconditions{UID: &namespace.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete namespace %s: %w", claim.Namespace, err)
	}
	// A branch that returns at once must not be applied to a namespace that is going.
	return watched.Await(ctx, k.client, &namespace, func(exists bool) bool { return !exists || !namespace.DeletionTimestamp.IsZero() })
}
