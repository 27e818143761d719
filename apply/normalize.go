package apply

import (
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// normalize returns a copy of the object in the form that server-side apply
// accepts and can later change, with the owner's labels and our stamp.
func normalize(owner Owner, t *task) (fields, error) {
	object, err := clone(t.Object.Object)
	if err != nil {
		return nil, err
	}
	delete(object, "status")
	if t.ref.is("Secret") || t.ref.is("ConfigMap") {
		if err := normalizeData(t.ref, object); err != nil {
			return nil, err
		}
	}
	if !strings.Contains(t.ref.Group, ".") || strings.HasSuffix(t.ref.Group, ".k8s.io") {
		dropNulls(object) // In a custom resource, null may be a value.
	}
	stampMetadata(child(object, "metadata"), owner, t.stamp)

	spec := at(object, "spec")
	if t.autoscaled && fmt.Sprint(spec["replicas"]) != "0" {
		delete(spec, "replicas")
	}
	if pod := podSpec(t.ref, object); pod != nil {
		normalizePod(pod)
	}
	switch {
	case t.ref.is("Service"):
		for _, port := range items(spec, "ports") {
			setDefaults(port, fields{"protocol": "TCP"})
		}
	case t.ref.is("Job"):
		delete(spec, ttlField) // See releaseTTL.
	case t.ref.is("Deployment"):
		ownRollingUpdate(child(spec, "strategy"), fields{"maxSurge": "25%", "maxUnavailable": "25%"})
	case t.ref.is("DaemonSet"):
		ownRollingUpdate(child(spec, "updateStrategy"), fields{"maxSurge": int64(0), "maxUnavailable": int64(1)})
	case t.ref.is("StatefulSet"):
		ownRollingUpdate(child(spec, "updateStrategy"), fields{"partition": int64(0), "maxUnavailable": int64(1)})
		for _, template := range items(spec, "volumeClaimTemplates") {
			// So that its claims can be found, whatever the selector holds.
			setOwnerLabels(child(template, "metadata"), owner)
		}
	}
	return object, nil
}

func setOwnerLabels(metadata fields, owner Owner) fields {
	labels := child(metadata, "labels")
	labels[ApplicationLabel], labels[EnvironmentLabel] = owner.Application, owner.Environment
	return labels
}

func stampMetadata(metadata fields, owner Owner, s stamp) {
	// Manifests exported from a cluster come with what only the cluster may set.
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "selfLink"} {
		delete(metadata, name)
	}
	annotations := child(metadata, "annotations")
	for _, name := range []string{revisionAnnotation, "deprecated.daemonset.template.generation", "kubectl.kubernetes.io/last-applied-configuration"} {
		delete(annotations, name)
	}
	annotations[stampAnnotation] = s.String()
	metadata["namespace"] = owner.Namespace
	labels := setOwnerLabels(metadata, owner)
	delete(labels, ShardLabel)
	if owner.Shard != "" {
		labels[ShardLabel] = owner.Shard
	}
}

// dropNulls removes empty fields, which an apply would own and so reset.
func dropNulls(value any) {
	switch v := value.(type) {
	case fields:
		for name, field := range v {
			dropNulls(field)
			if field == nil {
				delete(v, name)
			}
		}
	case []any:
		for _, item := range v {
			dropNulls(item)
		}
	}
}

// normalizeData checks values here, where the message can leave them out, and
// moves stringData into data: the server tracks no key that came through it.
func normalizeData(ref Ref, object fields) error {
	var problems []string
	for _, section := range []string{"data", "stringData"} {
		values := at(object, section)
		for _, name := range slices.Sorted(maps.Keys(values)) {
			value, isText := values[name].(string)
			if !isText && values[name] != nil {
				problems = append(problems, fmt.Sprintf("%s.%s is not text; put it in quotes", section, name))
			} else if ref.is("Secret") && section == "data" && !isBase64(value) {
				problems = append(problems, fmt.Sprintf("data.%s is not base64; encode it, or move it to stringData", name))
			}
			values[name] = value
		}
	}
	if problems != nil {
		return fault(strings.Join(problems, "; "))
	}
	if plain := at(object, "stringData"); plain != nil && ref.is("Secret") {
		for name := range plain {
			child(object, "data")[name] = base64.StdEncoding.EncodeToString([]byte(text(plain, name)))
		}
		delete(object, "stringData")
	}
	return nil
}

func isBase64(s string) bool {
	_, err := base64.StdEncoding.DecodeString(s)
	return err == nil
}

// ownRollingUpdate applies the default values. Left to the server they would
// belong to nobody, stay for ever, and make any other strategy invalid.
func ownRollingUpdate(strategy, defaults fields) {
	setDefaults(strategy, fields{"type": "RollingUpdate"})
	if strategy["type"] == "RollingUpdate" {
		setDefaults(child(strategy, "rollingUpdate"), defaults)
	} else if len(at(strategy, "rollingUpdate")) == 0 {
		delete(strategy, "rollingUpdate")
	}
}

// normalizePod merges the repeats that a create tolerates and an apply refuses.
func normalizePod(pod fields) {
	for _, container := range slices.Concat(items(pod, "initContainers"), items(pod, "containers")) {
		for _, port := range items(container, "ports") {
			setDefaults(port, fields{"protocol": "TCP"})
		}
		mergeRepeats(container, "ports", []string{"containerPort", "protocol"}, setDefaults)
	}
	mergeRepeats(pod, "imagePullSecrets", []string{"name"}, setDefaults)
	mergeRepeats(pod, "hostAliases", []string{"ip"}, func(first, repeat fields) {
		names, _ := first["hostnames"].([]any)
		more, _ := repeat["hostnames"].([]any)
		first["hostnames"] = append(names, more...)
	})
}

// mergeRepeats folds each item of a list into the first one with the same keys.
func mergeRepeats(parent fields, name string, keys []string, merge func(first, repeat fields)) {
	list, _ := parent[name].([]any)
	if len(list) < 2 {
		return
	}
	firsts := map[string]fields{}
	parent[name] = slices.DeleteFunc(list, func(value any) bool {
		item, ok := value.(fields)
		if !ok {
			return false
		}
		id := ""
		for _, k := range keys {
			id += fmt.Sprintln(item[k])
		}
		first, repeated := firsts[id]
		if repeated {
			merge(first, item)
		} else {
			firsts[id] = item
		}
		return repeated
	})
}

// lostPortNames lists the names that normalizePod drops from repeated ports.
func lostPortNames(pod fields) (lost []string) {
	for _, container := range items(pod, "containers") {
		ports := items(container, "ports")
		for i, port := range ports {
			udp := func(p fields) bool { return p["protocol"] == "UDP" }
			if text(port, "name") != "" && slices.ContainsFunc(ports[:i], func(p fields) bool {
				return text(p, "name") != "" && p["name"] != port["name"] && udp(p) == udp(port) && reflect.DeepEqual(p["containerPort"], port["containerPort"])
			}) {
				lost = append(lost, text(port, "name"))
			}
		}
	}
	return lost
}
