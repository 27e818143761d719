package render

import (
	"slices"
	"strconv"

	"offshoot.dev/offshoot/render/model"
	"offshoot.dev/offshoot/render/variable"
)

// releaseOf hashes what an upgrade hook runs for: the declared objects, and the branch's images.
func releaseOf(head *model.Declared, s *model.Settings) string {
	if !slices.ContainsFunc(head.Objects, func(o *model.Object) bool { return o.Hook != nil }) {
		return "no hooks"
	}
	sums := make([]string, len(head.Objects))
	for i, o := range head.Objects {
		sums[i] = variable.SumJSON(o.Body)
	}
	slices.Sort(sums)
	return variable.Sum(append(sums, variable.SumOf(s.Images))...)
}

// hookHistory is the history once this plan is applied.
func (b *binder) hookHistory() Hooks {
	prev := b.prev.Hooks
	hooks := Hooks{Release: b.release, Upgrades: prev.Upgrades}
	if prev.Release != "" && prev.Release != b.release {
		hooks.Upgrades++
	}
	for name := range prev.Installs {
		put(&hooks.Installs, name, false)
	}
	for _, o := range b.placed.Objects {
		if o.Hook != nil && !o.Hook.Upgrade && o.PodTemplate() != nil {
			name := o.DeclaredRef().String()
			unbroken, known := prev.Installs[name]
			put(&hooks.Installs, name, unbroken || !known)
		}
	}
	return hooks
}

// skipped reports whether an object is a hook whose time has not come, or has passed.
func (b *binder) skipped(o *model.Object) bool {
	if o.Hook == nil {
		return false
	}
	unbroken, known := b.next.Hooks.Installs[o.DeclaredRef().String()]
	if o.Hook.Upgrade {
		return !o.Hook.Install && b.next.Hooks.Upgrades == 0
	}
	return known && !unbroken
}

// runToken decides whether a Job or a hook's Pod runs again.
func (b *binder) runToken(r *runner, running Running, restart string) string {
	switch {
	case !r.runsOnce():
		return ""
	case r.Hook == nil:
		return variable.Sum(r.shape, running.Variables.sum(), restart)
	case r.Hook.Upgrade:
		return "release-" + strconv.Itoa(b.next.Hooks.Upgrades) + "-" + variable.Sum(r.pushed)
	}
	return "install"
}

func (r *runner) runsOnce() bool { return r.Kind() == "Job" || r.Kind() == "Pod" && r.Hook != nil }

// put sets a key, and makes the map only then, so that a record equals itself read back from JSON.
func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}
