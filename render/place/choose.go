package place

import (
	"cmp"
	"slices"
	"strings"

	"offshoot.dev/offshoot/render/model"
)

// chooseCopies decides which declared objects the environment has a copy of.
func (p *placer) chooseCopies() {
	policy := p.head.Overlay.Copy
	if !p.shared() || policy == model.CopyAll {
		for _, n := range p.nodes {
			n.copied = true
			if p.shared() {
				n.why = "environment.yaml says copy: all"
			}
		}
		return
	}
	c := newCopier(p)
	if p.base == nil {
		p.addNote(model.Note{Warning: true, Text: "the merge base does not render, so what changed is unknown and everything but Jobs is copied"})
		for _, n := range p.nodes {
			if !n.runsOnce() && n.declared.Hook == nil {
				c.take(n, "the merge base does not render")
			}
		}
	} else {
		c.comparison = newComparison(p.base)
		c.takeChanged()
	}
	c.takeRequested()
	if policy == model.CopyCallers {
		c.takeCallers()
	}
	c.takeRoutes()
	c.takeSelecting()
	c.leaveLiveSecrets()
	c.explainRest()
}

// runsOnce reports whether an object is a Job, a CronJob or a hook that runs pods.
func (n *node) runsOnce() bool {
	return n.kind == kindJob || n.kind == kindCronJob || n.kind == kindScaledJob || n.workload != nil && n.declared.Hook != nil
}

func (p *placer) isJob(w *model.Workload) bool {
	return !slices.ContainsFunc(p.objectsOf(w), func(n *node) bool { return !n.runsOnce() })
}

// takeChanged copies what the branch or a person made different from the baseline.
func (c *copier) takeChanged() {
	outside := c.changedOutside()
	for _, n := range c.nodes {
		// The live baseline cannot supply a changed Secret, so all who share its password need the preview's.
		if n.declared.Draw != "" && c.change(n) != "" {
			c.changedDraws[n.declared.Draw] = n
		}
	}
	for _, w := range c.workloads {
		why := cmp.Or(c.changedDeclaration(w), outside[w.ID], c.changedEntry(w))
		if why == "" {
			continue
		}
		for _, n := range c.objectsOf(w) {
			if n.runsOnce() {
				c.heldBack[n] = why
			}
		}
		c.takeWorkload(w, why)
	}
	for _, n := range c.nodes {
		// These are left when no workload has brought them. A new Service has nothing to be an alias of.
		alone := isRoute(n.kind) || n.kind == kindService && (len(c.selected[n]) == 0 || c.change(n) == isNew)
		if alone && c.change(n) != "" {
			c.take(n, "it "+c.change(n))
		}
	}
}

func (c *copier) changedDeclaration(w *model.Workload) string {
	for _, n := range c.objectsOf(w) {
		if change := c.change(n); change != "" {
			return "it " + change
		}
		for _, r := range n.references {
			if change := c.changedTarget(r); change != "" {
				return "it uses " + change
			}
		}
	}
	if before := c.comparison.base.Workload(w.ID); before != nil && !sameWiring(before, c.index.Workload(w.ID)) {
		return "its bindings or links changed"
	}
	for _, link := range w.Links {
		if n := c.service(link.Target); n != nil && c.change(n) != "" {
			return "it links to " + n.ref.String() + ", which " + c.change(n)
		}
	}
	for _, n := range c.selecting[w.ID] {
		if c.change(n) != "" {
			return "it is behind " + n.ref.String() + ", which " + c.change(n)
		}
	}
	return ""
}

func (c *copier) changedTarget(r reference) string {
	switch read := c.target(r); {
	case read == nil && r.namespace == "" && c.comparison.base.Object(r.ref()) != nil:
		return r.ref().String() + ", which was removed"
	case read == nil:
	case c.change(read) != "":
		return read.ref.String() + ", which " + c.change(read)
	case c.changedDraws[read.declared.Draw] != nil:
		other := c.changedDraws[read.declared.Draw]
		return read.ref.String() + ", whose generated values are also in " + other.ref.String() + ", which " + c.change(other)
	}
	return ""
}

func (c *copier) changedEntry(w *model.Workload) string {
	for _, entry := range c.placer.entries[w.ID] {
		switch {
		case c.Touched[entry.Name]:
			return "files under its paths changed"
		case !sameEntry(entry, c.comparison.entries[entry.Name]):
			return "its entry in environment.yaml changed"
		case c.Images[entry.Name] != "" && (w.NeedsImage || len(entry.Paths) == 0 && strings.Contains(entry.Image.Value, "{{")):
			return "it runs the branch's own image"
		}
	}
	return ""
}

// changedOutside finds the workloads that something other than this commit's files asks to copy.
func (c *copier) changedOutside() map[model.WorkloadID]string {
	const byHand = "something is set on it by hand"
	why := map[model.WorkloadID]string{}
	mark := func(name, reason string) {
		// A name that no longer resolves has nothing to copy.
		named, _ := c.index.Named(name)
		for _, w := range named {
			why[w.ID] = reason
		}
	}
	kept := map[string]bool{}
	for _, entry := range c.head.Overlay.Services {
		kept[entry.Name] = true
	}
	for _, entry := range c.placer.base.Overlay.Services {
		if !kept[entry.Name] {
			mark(entry.Name, "its entry in environment.yaml was removed")
		}
	}
	for _, value := range c.Hand {
		if value.Workload != "" {
			mark(value.Workload, byHand)
		}
	}
	for _, link := range c.HandLinks {
		why[link.Workload] = byHand
	}
	for id, has := range c.HasSecrets {
		if has {
			why[id] = byHand
		}
	}
	return why
}

func (c *copier) takeRequested() {
	for _, w := range c.workloads {
		if slices.ContainsFunc(c.placer.entries[w.ID], func(entry *model.ServiceOverlay) bool { return entry.Copy }) {
			for _, n := range c.objectsOf(w) {
				c.take(n, "its entry in environment.yaml says copy: true")
			}
		}
	}
}

// takeCallers copies whatever reaches a copy, however many calls away.
func (c *copier) takeCallers() {
	callers := map[string][]*model.Workload{}
	for _, w := range c.workloads {
		for _, call := range c.callsOf(w) {
			callers[call.To] = append(callers[call.To], w)
		}
	}
	// Taking a caller appends to the list that is being walked.
	for i := 0; i < len(c.taken); i++ {
		if n := c.taken[i]; n.kind == kindService {
			for _, w := range callers[n.ref.Name] {
				c.takeWorkload(w, "it calls "+n.ref.Name+", and environment.yaml says copy: callers")
			}
		}
	}
}

// explainRest says why the baseline's objects serve.
func (c *copier) explainRest() {
	for _, n := range c.nodes {
		switch {
		case n.copied || n.why != "":
		case n.runsOnce():
			n.why = "a Job, CronJob or hook is copied only by copy: true"
			if why := c.heldBack[n]; why != "" {
				c.warn(n, "%s, but it does not run here, since it could reach the baseline's data; to run it, set copy: true on it in environment.yaml", why)
			}
		case n.kind == kindService:
			n.why = "an alias to the baseline's"
		case c.comparison != nil && c.change(n) != "":
			n.why = "no copy uses it"
			c.note(n, "it %s, but no copy uses it, so it is not in this preview", c.change(n))
		default:
			n.why = "unchanged"
		}
	}
}
