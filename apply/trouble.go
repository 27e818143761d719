package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const (
	// crashesToFail spares an application that exits until its database is up.
	crashesToFail = 3
	// probeGrace is how many seconds a container may take to start before its
	// readiness probe is worth a mention.
	probeGrace = 15
)

// trouble is why a pod is not ready, in words that stay while the cause does.
type trouble struct {
	reason string
	// fatal says that waiting is unlikely to help.
	fatal bool
	// from is when, in Unix seconds, it begins to count.
	from int64
}

// worse picks the trouble to report, whatever the order in which they come.
func worse(a, b trouble) trouble {
	switch {
	case a.reason == "" || b.fatal && !a.fatal:
		return b
	case b.reason == "" || a.fatal && !b.fatal:
		return a
	case cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.reason, b.reason)) > 0:
		return b
	}
	return a
}

func trimPod(p *corev1.Pod) *workload {
	w := &workload{
		desired: 1, observed: true, since: p.CreationTimestamp.Unix(),
		revision: cmp.Or(p.Labels["pod-template-generation"], p.Labels[appsv1.ControllerRevisionHashLabelKey]),
	}
	if len(p.OwnerReferences) == 0 {
		w.hostAliases = p.Spec.HostAliases
	}
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		w.trouble = worse(w.trouble, containerTrouble(c))
	}
	switch p.Status.Phase {
	case corev1.PodSucceeded:
		w.outcome, w.done, w.ready = succeeded, true, 1
		return w
	case corev1.PodFailed:
		w.outcome = failed
		w.trouble.reason = cmp.Or(w.trouble.reason, p.Status.Reason)
		return w
	}
	w.secrets = secretsOf(&p.Spec)
	w.mounting = p.Status.Phase == corev1.PodPending
	for _, c := range p.Status.Conditions {
		switch {
		case c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue:
			w.done, w.ready = true, 1
		case c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionTrue:
			w.mounting = false
		case c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable:
			w.unscheduled, w.trouble = true, schedulingTrouble(c.Message)
		}
	}
	for _, v := range p.Spec.Volumes {
		if w.unscheduled && v.PersistentVolumeClaim != nil {
			w.claims = append(w.claims, v.PersistentVolumeClaim.ClaimName)
		}
	}
	return w
}

func containerTrouble(c corev1.ContainerStatus) trouble {
	if waiting := c.State.Waiting; waiting != nil {
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull":
			return trouble{reason: fmt.Sprintf("image %s not found, or its registry refused the pull", c.Image), fatal: true}
		case "InvalidImageName":
			return trouble{reason: fmt.Sprintf("%q is not a valid image name", c.Image), fatal: true}
		case "CreateContainerConfigError":
			// The kubelet ends some messages with the pod's name.
			cause, _, _ := strings.Cut(waiting.Message, " (pod: ")
			return trouble{reason: fmt.Sprintf("container %s cannot start: %s", c.Name, cmp.Or(missingSource(cause), cause)), fatal: true}
		case "CreateContainerError":
			return trouble{reason: fmt.Sprintf("container %s cannot be created; check its command and mounts", c.Name), fatal: true}
		}
	}
	exit := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
	looping := c.RestartCount > 0 || c.State.Terminated == nil
	switch {
	case c.Ready:
	case exit != nil && looping:
		return trouble{reason: fmt.Sprintf("container %s is in a crash loop; it last %s", c.Name, exitText(exit)), fatal: c.RestartCount >= crashesToFail}
	case exit != nil && exit.ExitCode != 0:
		return trouble{reason: fmt.Sprintf("container %s %s", c.Name, exitText(exit))}
	case c.State.Running != nil:
		return trouble{reason: fmt.Sprintf("container %s is running, but has not passed its readiness probe or finished starting", c.Name), from: c.State.Running.StartedAt.Unix() + probeGrace}
	}
	return trouble{}
}

func exitText(exit *corev1.ContainerStateTerminated) string {
	text := fmt.Sprintf("exited with code %d", exit.ExitCode)
	switch exit.Reason {
	case "OOMKilled":
		return text + " (out of memory)"
	case "StartError", "ContainerCannotRun":
		return text + " (its command could not be run)"
	}
	return text
}

// missingSource rewords the kubelet's `secret "db" not found`. It returns "" for any other message.
func missingSource(message string) string {
	for _, kindName := range []string{"Secret", "ConfigMap"} {
		_, rest, _ := strings.Cut(message, strings.ToLower(kindName)+` "`)
		if name, _, ok := strings.Cut(rest, `" not found`); ok {
			return fmt.Sprintf("%s %s is missing", kindName, name)
		}
	}
	return ""
}

// schedulingTrouble drops the node counts from "0/3 nodes are available: 3
// Insufficient cpu. preemption: …". It is not fatal: a cluster may add a node.
func schedulingTrouble(message string) trouble {
	if _, rest, ok := strings.Cut(message, "nodes are available: "); ok {
		message, _, _ = strings.Cut(rest, ". ")
	}
	var reasons []string
	for reason := range strings.SplitSeq(strings.TrimSuffix(message, "."), ", ") {
		reasons = append(reasons, strings.TrimLeft(reason, "0123456789 "))
	}
	slices.Sort(reasons)
	return trouble{reason: "unschedulable: " + strings.Join(reasons, ", ")}
}

// creationTrouble rewords the refusal of a pod, dropping its generated name and the quota's tally.
func creationTrouble(message string) trouble {
	if _, objection, ok := strings.Cut(message, "violates PodSecurity "); ok {
		return trouble{reason: podSecurityReason(objection), fatal: true}
	}
	for _, lead := range []string{" is forbidden: ", " is invalid: "} {
		if _, rest, ok := strings.Cut(message, lead); ok {
			message = rest
		}
	}
	message, _, _ = strings.Cut(message, ", used: ")
	return trouble{reason: "its pods cannot be created: " + message, fatal: true}
}

func podSecurityReason(objection string) string {
	return fmt.Sprintf("its pods violate Pod Security %s; change the workload, or allow it with `offshoot connect --pod-security`", objection)
}

// trimEvent reads the two failures that show in no status: a pod that could not
// be created, and a volume whose source is missing.
func trimEvent(e *corev1.Event) *workload {
	w := &workload{since: max(e.LastTimestamp.Unix(), e.CreationTimestamp.Unix())}
	if e.Reason == "FailedCreate" {
		w.trouble = creationTrouble(e.Message)
	} else if missing := missingSource(e.Message); missing != "" {
		w.trouble = trouble{reason: "a volume cannot be mounted: " + missing, fatal: true}
	}
	return w
}
