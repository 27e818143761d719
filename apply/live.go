package apply

import (
	"slices"
	"strconv"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// key names an object in the cluster.
type key struct {
	namespace string
	Ref
}

// live is the little that we keep of an object in the cluster. Once in the
// store it never changes.
type live struct {
	key
	// owner and shard are as the labels have them.
	owner   unique.Handle[ownerKey]
	shard   string
	uid     types.UID
	version uint64
	parent  *parent
	source  *watch
	stamp   stamp
	// fingerprint changes when a field that we applied does.
	fingerprint digest
	// managed says that the object has our managedFields entry.
	managed bool
	// answered says that this state came in answer to a write, not from the watch.
	answered bool
	// deleting says that its deletion was asked for, and terminating that something delays that.
	deleting, terminating bool
	// finalizers are kept only while terminating.
	finalizers string

	workload *workload
	service  *service
	claim    *claim
}

// parent is an object's controller, or an event's subject.
type parent struct {
	Ref
	uid types.UID
}

type service struct {
	ips      []string
	headless bool
}

type claim struct {
	phase corev1.PersistentVolumeClaimPhase
	size  resource.Quantity
	// owners take the claim with them when they are deleted.
	owners []types.UID
}

// GetObjectMeta lets a cache.Reflector hold a trimmed object.
func (l *live) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: l.namespace, Name: l.Name, ResourceVersion: strconv.FormatUint(l.version, 10)}
}

func parseVersion(text string) uint64 {
	version, _ := strconv.ParseUint(text, 10, 64)
	return version
}

// trim reduces an object, whole or metadata only, to a live.
func trim(k kind, object runtime.Object) *live {
	m := object.(metav1.Object)
	labels := m.GetLabels()
	owner := unique.Make(ownerKey{m.GetNamespace(), labels[ApplicationLabel], labels[EnvironmentLabel]})
	l := &live{
		key:     key{owner.Value().namespace, Ref{k.Group, k.Kind, m.GetName()}},
		owner:   owner,
		shard:   labels[ShardLabel],
		uid:     m.GetUID(),
		version: parseVersion(m.GetResourceVersion()),
		stamp:   parseStamp(m.GetAnnotations()[stampAnnotation]),
	}
	if grace := m.GetDeletionGracePeriodSeconds(); m.GetDeletionTimestamp() != nil {
		l.deleting = true
		l.finalizers = strings.Join(m.GetFinalizers(), ", ")
		l.terminating = l.finalizers != "" || grace != nil && *grace > 0
	}
	if c := metav1.GetControllerOfNoCopy(m); c != nil {
		l.parent = newParent(c.APIVersion, c.Kind, c.Name, c.UID)
	}
	switch o := object.(type) {
	case *corev1.Service:
		l.service = &service{headless: o.Spec.ClusterIP == corev1.ClusterIPNone}
		if !l.service.headless {
			l.service.ips = o.Spec.ClusterIPs
		}
	case *corev1.PersistentVolumeClaim:
		l.claim = &claim{phase: o.Status.Phase, size: *o.Spec.Resources.Requests.Storage()}
		for _, ref := range o.OwnerReferences {
			l.claim.owners = append(l.claim.owners, ref.UID)
		}
	case *corev1.Event:
		about := o.InvolvedObject
		l.parent = newParent(about.APIVersion, about.Kind, about.Name, about.UID)
	}
	l.workload = trimWorkload(object)
	l.readOurFields(object)
	return l
}

func newParent(apiVersion, kindName, name string, uid types.UID) *parent {
	return &parent{Ref{schema.FromAPIVersionAndKind(apiVersion, kindName).Group, kindName, name}, uid}
}

// readOurFields fingerprints our managedFields entry, which loses a field when
// someone edits or removes it. A reordered list leaves the entry alone, so the
// generation counts too; but an autoscaler moves a workload's generation, and
// there the pod template stands in for it.
func (l *live) readOurFields(object runtime.Object) {
	m := object.(metav1.Object)
	i := slices.IndexFunc(m.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == FieldManager && e.Operation == metav1.ManagedFieldsOperationApply && e.FieldsV1 != nil
	})
	if i < 0 {
		return
	}
	entry := m.GetManagedFields()[i]
	fields := string(entry.FieldsV1.GetRawBytes())
	order := strconv.FormatInt(m.GetGeneration(), 10)
	if spec := templateSpec(object); spec != nil {
		encoded, _ := spec.Marshal() // Generated code that has no way to fail.
		order = string(encoded)
	}
	l.managed, l.fingerprint = true, digestOf(fields, order)
	if l.workload != nil {
		l.workload.ownsReplicas = strings.Contains(fields, `"f:replicas"`)
		if entry.Time != nil {
			l.workload.since = entry.Time.Unix()
		}
	}
}

// concernsUs says whether a change to the object matters in itself, and not only
// through the health of a workload above it.
func (l *live) concernsUs() bool { return l.managed || l.claim != nil }

// sameAs says whether two states, either of which may be nil, differ in nothing
// but health and what is no concern of ours.
func (l *live) sameAs(o *live) bool {
	if l == nil || o == nil {
		return l == o
	}
	return l.uid == o.uid && l.owner == o.owner && l.shard == o.shard &&
		l.stamp == o.stamp && l.fingerprint == o.fingerprint &&
		l.terminating == o.terminating && l.finalizers == o.finalizers &&
		l.outcome() == o.outcome() &&
		(l.service == nil || slices.Equal(l.service.ips, o.service.ips)) &&
		(l.claim == nil || l.claim.phase == o.claim.phase && l.claim.size.Equal(o.claim.size))
}

func (l *live) secrets() []string {
	if l == nil || l.workload == nil {
		return nil
	}
	return l.workload.secrets
}

func (l *live) outcome() outcome {
	if l.workload == nil {
		return unfinished
	}
	return l.workload.outcome
}

// heldBy says what keeps a deleted object in the cluster.
func (l *live) heldBy() string {
	switch l.finalizers {
	case "":
		return "it is being deleted"
	case "kubernetes.io/pvc-protection":
		return "it is being deleted, and waits for the pods that use it to end"
	}
	return "it is being deleted, and is held by the finalizer " + l.finalizers
}
