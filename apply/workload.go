package apply

import (
	"cmp"
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

// workload is what health and pruning need of a workload, or of the ReplicaSets,
// revisions, pods and events below it.
type workload struct {
	desired, ready int32
	// observed says that the status speaks of the present spec.
	observed bool
	// done says that it has rolled out, or is a ready pod.
	done    bool
	outcome outcome
	// revision is the one that a workload wants, or that a pod or ReplicaSet has.
	revision string
	trouble  trouble
	// since is when, in Unix seconds, we last changed it, or else when it was made or last happened.
	since           int64
	secrets, claims []string
	hostAliases     []corev1.HostAlias
	ownsReplicas    bool
	// expires says that a Job has a time to live.
	suspended, expires bool
	// unscheduled and mounting say how far a pod has got.
	unscheduled, mounting bool
	// rolls says that a StatefulSet replaces its pods by itself, from ordinal partition up.
	rolls         bool
	partition     int32
	deletesClaims bool
}

// templateSpec returns the spec of a workload's pods.
func templateSpec(object runtime.Object) *corev1.PodSpec {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return &o.Spec.Template.Spec
	case *appsv1.StatefulSet:
		return &o.Spec.Template.Spec
	case *appsv1.DaemonSet:
		return &o.Spec.Template.Spec
	case *appsv1.ReplicaSet:
		return &o.Spec.Template.Spec
	case *corev1.ReplicationController:
		return &cmp.Or(o.Spec.Template, new(corev1.PodTemplateSpec)).Spec
	case *batchv1.Job:
		return &o.Spec.Template.Spec
	case *batchv1.CronJob:
		return &o.Spec.JobTemplate.Spec.Template.Spec
	}
	return nil
}

func trimWorkload(object runtime.Object) (w *workload) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		w = trimDeployment(o)
	case *appsv1.StatefulSet:
		w = trimStatefulSet(o)
	case *appsv1.DaemonSet:
		w = trimDaemonSet(o)
	case *appsv1.ReplicaSet:
		w = trimReplicaSet(o)
	case *corev1.ReplicationController:
		desired := ptr.Deref(o.Spec.Replicas, 1)
		w = &workload{
			desired: desired, ready: o.Status.ReadyReplicas,
			observed: o.Status.ObservedGeneration >= o.Generation, done: o.Status.AvailableReplicas >= desired,
		}
	case *batchv1.Job:
		w = trimJob(o)
	case *batchv1.CronJob:
		w = &workload{observed: true, done: true}
	case *appsv1.ControllerRevision:
		return trimRevision(o)
	case *corev1.Pod:
		return trimPod(o)
	case *corev1.Event:
		return trimEvent(o)
	default:
		return nil
	}
	w.secrets = secretsOf(templateSpec(object))
	w.done = w.done && w.observed
	return w
}

func trimDeployment(d *appsv1.Deployment) *workload {
	st, desired := d.Status, ptr.Deref(d.Spec.Replicas, 1)
	replaced := d.Spec.Paused || st.UpdatedReplicas >= desired && st.Replicas <= desired
	w := &workload{
		desired: desired, ready: st.ReadyReplicas,
		observed: st.ObservedGeneration >= d.Generation,
		done:     replaced && st.AvailableReplicas >= desired,
		revision: d.Annotations[revisionAnnotation],
	}
	for _, c := range st.Conditions {
		if c.Type == appsv1.DeploymentProgressing && c.Reason == "ProgressDeadlineExceeded" {
			w.trouble = trouble{reason: "its pods did not become ready within its progress deadline", fatal: true}
		}
	}
	return w
}

func trimStatefulSet(s *appsv1.StatefulSet) *workload {
	st := s.Status
	w := &workload{
		desired: ptr.Deref(s.Spec.Replicas, 1), ready: st.ReadyReplicas,
		observed: st.ObservedGeneration >= s.Generation,
		revision: st.UpdateRevision,
		rolls:    s.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType,
	}
	if r := s.Spec.UpdateStrategy.RollingUpdate; r != nil {
		w.partition = ptr.Deref(r.Partition, 0)
	}
	w.done = st.ReadyReplicas >= w.desired && st.Replicas <= w.desired && (!w.rolls || st.UpdatedReplicas >= w.desired-w.partition)
	if s.Spec.Ordinals != nil {
		w.partition += s.Spec.Ordinals.Start
	}
	if p := s.Spec.PersistentVolumeClaimRetentionPolicy; p != nil {
		const deletes = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
		w.deletesClaims = p.WhenDeleted == deletes || p.WhenScaled == deletes
	}
	return w
}

func trimDaemonSet(d *appsv1.DaemonSet) *workload {
	st := d.Status
	replaced := d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType || st.UpdatedNumberScheduled >= st.DesiredNumberScheduled
	return &workload{
		desired: st.DesiredNumberScheduled, ready: st.NumberReady,
		observed: st.ObservedGeneration >= d.Generation,
		done:     replaced && st.NumberAvailable >= st.DesiredNumberScheduled,
		revision: d.Annotations[appsv1.DeprecatedTemplateGeneration],
	}
}

func trimReplicaSet(r *appsv1.ReplicaSet) *workload {
	desired := ptr.Deref(r.Spec.Replicas, 1)
	w := &workload{
		desired: desired, ready: r.Status.ReadyReplicas,
		observed: r.Status.ObservedGeneration >= r.Generation,
		done:     r.Status.AvailableReplicas >= desired,
		revision: r.Annotations[revisionAnnotation],
	}
	for _, c := range r.Status.Conditions {
		if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == "FailedCreate" {
			w.trouble = creationTrouble(c.Message)
		}
	}
	return w
}

func trimJob(j *batchv1.Job) *workload {
	w := &workload{
		desired: ptr.Deref(j.Spec.Completions, 1), ready: j.Status.Succeeded,
		observed:    true,
		done:        ptr.Deref(j.Spec.Suspend, false),
		suspended:   ptr.Deref(j.Spec.Suspend, false),
		expires:     j.Spec.TTLSecondsAfterFinished != nil,
		hostAliases: j.Spec.Template.Spec.HostAliases,
	}
	for _, c := range j.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobComplete:
			w.outcome, w.done = succeeded, true
		case c.Type == batchv1.JobFailed:
			w.outcome, w.done = failed, false
			w.trouble = trouble{reason: c.Message, fatal: true}
		}
	}
	return w
}

func trimRevision(r *appsv1.ControllerRevision) *workload {
	var data struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}
	if json.Unmarshal(r.Data.Raw, &data) != nil {
		return nil // Some operator's revision, of a shape of its own.
	}
	return &workload{secrets: secretsOf(&data.Spec.Template.Spec)}
}

// secretsOf lists the Secrets that a pod reads as variables or files.
func secretsOf(spec *corev1.PodSpec) (names []string) {
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				names = append(names, from.SecretRef.Name)
			}
		}
		for _, env := range c.Env {
			if env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil {
				names = append(names, env.ValueFrom.SecretKeyRef.Name)
			}
		}
	}
	for _, v := range spec.Volumes {
		if v.Secret != nil {
			names = append(names, v.Secret.SecretName)
		}
		for _, source := range ptr.Deref(v.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if source.Secret != nil {
				names = append(names, source.Secret.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
