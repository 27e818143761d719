package apply

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
)

// fields is part of an unstructured object. The helpers here pass over whatever
// has the wrong shape, and leave the complaint to the API server.
type fields = map[string]any

// at returns the map at a dotted path, or nil.
func at(f fields, path string) fields {
	for name := range strings.SplitSeq(path, ".") {
		f, _ = f[name].(fields)
	}
	return f
}

// child returns the map under a name, adding it if absent.
func child(f fields, name string) fields {
	if f != nil && f[name] == nil {
		f[name] = fields{}
	}
	if c, ok := f[name].(fields); ok {
		return c
	}
	return fields{}
}

// items returns the maps in a list.
func items(f fields, name string) (found []fields) {
	list, _ := f[name].([]any)
	for _, item := range list {
		if m, ok := item.(fields); ok {
			found = append(found, m)
		}
	}
	return found
}

func text(f fields, name string) string {
	s, _ := f[name].(string)
	return s
}

func setDefaults(f, defaults fields) {
	for name, value := range defaults {
		if f[name] == nil || f[name] == "" {
			f[name] = value
		}
	}
}

const errNotJSON = fault("it holds a value that JSON cannot carry, such as .nan or .inf")

// clone goes through JSON, since DeepCopy panics on so much as an int.
func clone(object fields) (copied fields, err error) {
	data, err := json.Marshal(object)
	if err != nil {
		return nil, errNotJSON
	}
	err = json.Unmarshal(data, &copied)
	return copied, err
}

// texts returns every string inside a value, in a stable order.
func texts(value any) (found []string) {
	switch v := value.(type) {
	case fields:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			found = append(found, texts(v[name])...)
		}
	case []any:
		for _, item := range v {
			found = append(found, texts(item)...)
		}
	case string:
		return []string{v}
	}
	return found
}

func podSpec(ref Ref, object fields) fields { return at(object, traitsOf(ref.groupKind()).podSpec) }

// encode returns JSON that is also YAML, which is how the server reads an
// apply. YAML refuses or rewrites some characters that JSON leaves bare.
func encode(object fields) ([]byte, error) {
	body, err := json.Marshal(object)
	unsafe := func(r rune) bool { return r >= 0x7f && r <= 0x9f || r == 0xfeff || r == 0xfffe || r == 0xffff }
	if err != nil || !strings.ContainsFunc(string(body), unsafe) {
		return body, err
	}
	var escaped []byte
	for _, r := range string(body) {
		if unsafe(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = append(escaped, string(r)...)
		}
	}
	return escaped, nil
}
