package apply

import (
	"path"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	claimKind = "PersistentVolumeClaim"
	rbacGroup = "rbac.authorization.k8s.io"
)

// kind is a type of object and where the API server keeps it.
type kind struct {
	schema.GroupVersionKind
	resource   string
	namespaced bool
	// fields narrows a watch of the kind.
	fields string
}

// traits is what sets a well-known kind apart. Only built-in ones have a resource.
type traits struct {
	group, resource string
	// whole kinds are read in full; of the rest, metadata is enough.
	whole bool
	// derived kinds are also made by Kubernetes from our templates, and then
	// carry no shard label.
	derived bool
	// podSpec is the dotted path to the pod spec.
	podSpec string
	// immutable lists, between spaces, the fields for whose change we recreate.
	immutable string
}

func builtinTraits(name string) traits {
	const template = "spec.template.spec"
	switch name {
	case "Deployment":
		return traits{group: "apps", resource: "deployments", whole: true, podSpec: template, immutable: "spec.selector"}
	case "DaemonSet":
		return traits{group: "apps", resource: "daemonsets", whole: true, podSpec: template, immutable: "spec.selector"}
	case "StatefulSet":
		// Older servers blame the whole spec, newer ones the field.
		return traits{
			group: "apps", resource: "statefulsets", whole: true, podSpec: template,
			immutable: "spec spec.selector spec.serviceName spec.podManagementPolicy spec.volumeClaimTemplates",
		}
	case "ReplicaSet":
		return traits{group: "apps", resource: "replicasets", whole: true, derived: true, podSpec: template, immutable: "spec.selector"}
	case "ReplicationController":
		return traits{resource: "replicationcontrollers", whole: true, podSpec: template}
	case "Rollout":
		return traits{group: "argoproj.io", podSpec: template}
	case "ScaledJob":
		return traits{group: "keda.sh", podSpec: "spec.jobTargetRef.template.spec"}
	case "ControllerRevision":
		return traits{group: "apps", resource: "controllerrevisions", whole: true, derived: true}
	case "Job":
		return traits{group: "batch", resource: "jobs", whole: true, derived: true, podSpec: template}
	case "CronJob":
		return traits{group: "batch", resource: "cronjobs", whole: true, podSpec: "spec.jobTemplate." + template}
	case "Pod":
		return traits{resource: "pods", whole: true, derived: true, podSpec: "spec"}
	case claimKind:
		return traits{resource: "persistentvolumeclaims", whole: true, derived: true}
	case "Service":
		return traits{resource: "services", whole: true}
	case "Event":
		return traits{resource: "events", whole: true}
	case "ConfigMap":
		return traits{resource: "configmaps", immutable: "data binaryData immutable"}
	case "Secret":
		return traits{resource: "secrets", immutable: "data immutable type"}
	case "Role":
		return traits{group: rbacGroup, resource: "roles"}
	case "RoleBinding":
		return traits{group: rbacGroup, resource: "rolebindings", immutable: "roleRef"}
	}
	return traits{}
}

// traitsOf returns no traits for a custom kind, even one named like a built-in.
func traitsOf(gk schema.GroupKind) traits {
	if t := builtinTraits(gk.Kind); t.group == gk.Group {
		return t
	}
	return traits{}
}

// is says whether the object is of the built-in kind with this name.
func (r Ref) is(kindName string) bool {
	return r.Kind == kindName && r.Group == builtinTraits(kindName).group
}

func runsPods(r Ref) bool { return traitsOf(r.groupKind()).podSpec != "" }

// isWorkload says that the object runs pods, and that we can judge its health.
func isWorkload(r Ref) bool { return runsPods(r) && traitsOf(r.groupKind()).whole }

func runsOnce(r Ref) bool { return r.is("Job") || r.is("Pod") }

func builtin(name string) kind {
	t := builtinTraits(name)
	gvk := schema.GroupVersionKind{Group: t.group, Version: "v1", Kind: name}
	return kind{GroupVersionKind: gvk, resource: t.resource, namespaced: true}
}

// kindOf looks a kind up at a version, or at the preferred one if that is empty.
func (a *Applier) kindOf(gk schema.GroupKind, version string) (kind, error) {
	if traitsOf(gk).resource != "" && (version == "v1" || version == "") {
		return builtin(gk.Kind), nil
	}
	var versions []string
	if version != "" {
		versions = append(versions, version)
	}
	m, err := a.mapper.RESTMapping(gk, versions...)
	if err != nil {
		return kind{}, err
	}
	return kind{
		GroupVersionKind: m.GroupVersionKind,
		resource:         m.Resource.Resource,
		namespaced:       m.Scope.Name() == meta.RESTScopeNameNamespace,
	}, nil
}

func (k kind) traits() traits { return traitsOf(k.GroupKind()) }

func (k kind) apiPath() string {
	if k.Group == "" {
		return path.Join("/api", k.Version)
	}
	return path.Join("/apis", k.Group, k.Version)
}
