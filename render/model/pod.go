package model

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// TemplatePath returns the keys that lead to the pod template in an object of this kind, and
// whether the kind runs pods at all. For a Pod the path is empty.
func (r Ref) TemplatePath() (path []string, runsPods bool) {
	switch r.Group + "/" + r.Kind {
	case "/Pod":
		return nil, true
	case "apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "apps/ReplicaSet", "batch/Job",
		"/ReplicationController", "argoproj.io/Rollout":
		return []string{"spec", "template"}, true
	case "batch/CronJob":
		return []string{"spec", "jobTemplate", "spec", "template"}, true
	case "keda.sh/ScaledJob":
		return []string{"spec", "jobTargetRef", "template"}, true
	}
	return nil, false
}

// PodTemplate returns the part of a workload object that holds its pods' metadata and spec,
// or nil if it has none. For a Pod that is the object itself.
func (o *Object) PodTemplate() map[string]any {
	if path, runsPods := o.Ref().TemplatePath(); runsPods {
		return Map(o.Body, path...)
	}
	return nil
}

// PodLabels returns the labels of a workload object's pods.
func (o *Object) PodLabels() map[string]string {
	labels, _, _ := unstructured.NestedStringMap(o.PodTemplate(), "metadata", "labels")
	return labels
}

// Container is one container of a workload object. Changes to Body change the object.
type Container struct {
	Name string
	Init bool
	// Main marks the container that receives the layers and the branch's image.
	Main bool
	Body map[string]any
}

// Containers returns a workload object's containers, init containers first.
func (o *Object) Containers() []Container {
	template := o.PodTemplate()
	var containers []Container
	for _, body := range Maps(template, "spec", "initContainers") {
		containers = append(containers, Container{Name: String(body, "name"), Init: true, Body: body})
	}
	first := len(containers)
	for _, body := range Maps(template, "spec", "containers") {
		containers = append(containers, Container{Name: String(body, "name"), Body: body})
	}
	if regular := containers[first:]; len(regular) > 0 {
		main := 0
		for _, name := range []string{o.DeclaredRef().Name, String(template, "metadata", "annotations", defaultContainerAnnotation)} {
			if i := slices.IndexFunc(regular, func(c Container) bool { return c.Name == name }); i >= 0 {
				main = i
			}
		}
		regular[main].Main = true
	}
	return containers
}
