package model

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// These accessors copy nothing, and read a missing or mistyped field as empty:
// the API server is the one to judge an object's shape.

// Map returns the map at a path, or nil.
func Map(body map[string]any, path ...string) map[string]any { return at[map[string]any](body, path) }

// String returns the string at a path, or "".
func String(body map[string]any, path ...string) string { return at[string](body, path) }

// Int returns the whole number at a path, or 0.
func Int(body map[string]any, path ...string) int64 { return at[int64](body, path) }

// List returns the list at a path, or nil.
func List(body map[string]any, path ...string) []any { return at[[]any](body, path) }

// Maps returns the maps in the list at a path.
func Maps(body map[string]any, path ...string) []map[string]any {
	var maps []map[string]any
	for _, item := range List(body, path...) {
		if m, ok := item.(map[string]any); ok {
			maps = append(maps, m)
		}
	}
	return maps
}

// EnsureMap returns the map at a path, and first makes it if it is not there.
func EnsureMap(body map[string]any, path ...string) map[string]any {
	for _, key := range path {
		next, _ := body[key].(map[string]any)
		if next == nil {
			next = map[string]any{}
			body[key] = next
		}
		body = next
	}
	return body
}

func at[T any](body map[string]any, path []string) T {
	value, _, _ := unstructured.NestedFieldNoCopy(body, path...)
	typed, _ := value.(T)
	return typed
}
