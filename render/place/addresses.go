package place

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"offshoot.dev/offshoot/render/address"
	"offshoot.dev/offshoot/render/model"
	"offshoot.dev/offshoot/render/report"
)

// finding is a declared value that is an address, or else mentions some.
type finding struct {
	value    address.Value
	address  address.Address
	mentions []address.Mention
	moved    bool
}

func (p *placer) newBook() *address.Book {
	book := &address.Book{
		Services: make(map[string]address.Service, len(p.services)), StatefulSets: map[string]bool{},
		Public: map[string][]int32{}, ClusterDomain: p.ClusterDomain,
	}
	for _, n := range p.nodes {
		switch n.kind {
		case kindService:
			book.Services[n.ref.Name] = address.Service{Namespaces: p.homes(n), Ports: portsOf(n, "port")}
		case kindStatefulSet:
			book.StatefulSets[n.ref.Name] = true
		}
	}
	return book
}

// scanAddresses applies the address rules to what is declared.
func (p *placer) scanAddresses() {
	for _, n := range p.nodes {
		for _, v := range address.Values(n.declared) {
			if found, ok := p.book.Find(v); ok {
				n.findings = append(n.findings, finding{value: v, address: found})
			} else if mentions := p.book.Mentions(v.Text); mentions != nil {
				n.findings = append(n.findings, finding{value: v, mentions: mentions})
			}
		}
	}
}

// repoint returns the name, in the same form, that reaches a Service from this environment.
func (p *placer) repoint(host address.Host) address.Host {
	if host.Qualified() {
		host.Namespace = p.BaselineNamespace
		if p.service(host.Service).copied {
			host.Namespace = p.namespace
		}
	}
	if host.StatefulSet != "" {
		host.StatefulSet = p.out.NameOf("StatefulSet", host.StatefulSet)
	}
	host.Service = p.out.NameOf(kindService, host.Service)
	return host
}

// followMeshHost repoints a field that holds a host name, which Istio may write as namespace/host.
func (p *placer) followMeshHost(text string) string {
	if namespace, host, ok := strings.Cut(text, "/"); ok {
		return p.followNamespace(namespace) + "/" + p.followMeshHost(host)
	}
	if host, ok := p.book.Host(text); ok {
		return p.repoint(host).String()
	}
	return text
}

func (p *placer) repointAddresses(n *node) {
	for i := range n.findings {
		f := &n.findings[i]
		at := report.Place{
			Kind: n.ref.Kind, Object: n.ref.Name, Container: f.value.Container, Name: f.value.Name,
			Origin: n.declared.OriginOf(f.value.Field),
		}
		if f.address.Rule == "" {
			p.flag(at, f.mentions)
			continue
		}
		move, service := p.move(f.address)
		if f.moved = move.Text != "" && move.Text != f.value.Text; f.moved {
			f.value.Set(n.placed, move.Text)
			p.report.Rewrites = append(p.report.Rewrites, report.Rewrite{Place: at, Old: move.Old, New: move.New, Rule: f.address.Rule, Service: service})
		} else if host := f.address.Host; f.address.Public != "" || host.StatefulSet != "" && !host.Qualified() && !p.service(host.Service).copied {
			p.flag(at, []address.Mention{{Host: host, Public: f.address.Public, Pod: host.StatefulSet != ""}})
		}
	}
}

func (p *placer) move(a address.Address) (move address.Move, service string) {
	if a.Public == "" {
		return a.MoveTo(p.repoint(a.Host).String()), a.Host.Service
	}
	if url := p.out.Hosts[a.Public]; url != "" && p.preview() {
		return a.MoveToURL(url), p.site.backends[a.Public]
	}
	return address.Move{}, ""
}

func (p *placer) flag(at report.Place, mentions []address.Mention) {
	var flags []report.Flag
	for _, m := range mentions {
		if goes, warning := p.destination(m); goes != "" {
			service := cmp.Or(m.Host.Service, p.site.backends[m.Public])
			flags = append(flags, report.Flag{Place: at, Service: service, Goes: goes, Warning: warning})
		}
	}
	p.report.Flags = append(p.report.Flags, distinct(flags)...)
}

// destination says where an address that was left alone leads. It is empty if that is no news.
func (p *placer) destination(m address.Mention) (goes string, warning bool) {
	switch {
	case m.Public != "" && !p.preview():
		return "", false
	case m.Public != "":
		return "to the baseline's public host, " + m.Public, p.out.Hosts[m.Public] != ""
	case m.Host.Qualified() && m.Host.Namespace != p.BaselineNamespace && !p.full():
		return fmt.Sprintf("to namespace %s, which is neither this environment's nor the baseline's", m.Host.Namespace), true
	case p.full():
		return p.destinationInFull(m)
	case p.shared():
		return p.destinationInShared(m)
	}
	return "", false
}

func (p *placer) destinationInFull(m address.Mention) (goes string, warning bool) {
	elsewhere := "to the baseline"
	if m.Host.Namespace != p.BaselineNamespace {
		elsewhere = "to namespace " + m.Host.Namespace
	}
	if !m.Host.Qualified() {
		elsewhere = "nowhere"
	}
	switch service := p.service(m.Host.Service).declared.Body; {
	case isHeadless(service):
		return elsewhere + ": a headless Service has no IP for its original name to lead to", true
	case m.Pod || !hasClusterIP(service):
		return elsewhere + ": only the name of a Service with a cluster IP is kept working", true
	case m.Host.Absolute():
		return elsewhere + ": the trailing dot bypasses hostAliases", true
	case m.Host.Qualified():
		return "to this preview's copy, through hostAliases; from a client that asks DNS itself, it may go " + elsewhere, false
	}
	return "to this preview's copy, through hostAliases", false
}

func (p *placer) destinationInShared(m address.Mention) (goes string, warning bool) {
	copied := p.service(m.Host.Service).copied
	switch {
	case m.Host.Qualified() && copied:
		return "to the baseline, and not to this preview's copy", true
	case m.Host.Qualified():
		return "to the baseline", false
	case copied:
		return "to this preview's copy", false
	case m.Pod:
		return "nowhere: an alias has no names for single pods, so add the baseline's namespace", true
	}
	return "to the baseline, through its alias", false
}

// callsOf lists the Services whose addresses a workload holds, itself or in what it reads.
func (p *placer) callsOf(w *model.Workload) []report.Call {
	moved := map[string]bool{}
	var services []string
	call := func(service string, wasMoved bool) {
		n := p.service(service)
		if n == nil || slices.Contains(p.selecting[w.ID], n) {
			return
		}
		services = append(services, service)
		moved[service] = moved[service] || wasMoved
	}
	hold := func(n *node, key string) {
		for _, f := range n.findingsOf(key) {
			call(f.address.Host.Service, f.moved)
			for _, m := range f.mentions {
				call(m.Host.Service, false)
			}
		}
	}
	for _, n := range p.objectsOf(w) {
		hold(n, "")
		for _, r := range n.references {
			if target := p.target(r); target != nil && target.workload == nil {
				hold(target, r.key)
			}
		}
	}
	for _, b := range w.Bindings {
		call(b.Service, false)
	}
	for _, l := range w.Links {
		call(l.Target, false)
	}
	var calls []report.Call
	for _, service := range distinct(services) {
		calls = append(calls, report.Call{From: w.ID, To: service, Moved: moved[service]})
	}
	return calls
}

// findingsOf returns the findings under one key of a ConfigMap or Secret, or all of an object's.
func (n *node) findingsOf(key string) []finding {
	if key == "" {
		return n.findings
	}
	// address.Values sorts data by key.
	i, ok := slices.BinarySearchFunc(n.findings, key, func(f finding, key string) int { return cmp.Compare(f.value.Name, key) })
	if !ok {
		return nil
	}
	return n.findings[i : i+1]
}

func (p *placer) reportCalls() {
	sharedCallers := map[string][]string{}
	for _, w := range p.workloads {
		shared := p.shared() && !slices.ContainsFunc(p.objectsOf(w), func(n *node) bool { return n.copied || n.idle })
		for _, call := range p.callsOf(w) {
			call.Shared, call.Moved = shared, call.Moved && !shared
			p.report.Calls = append(p.report.Calls, call)
			if shared && !p.isJob(w) {
				sharedCallers[call.To] = append(sharedCallers[call.To], w.ID.Name())
			}
		}
	}
	for _, n := range p.services {
		if callers := sharedCallers[n.ref.Name]; n.copied && callers != nil {
			p.warn(n, "calls from %s still go to the baseline's %s, not to this copy; to copy its callers too, set copy: callers in environment.yaml",
				strings.Join(callers, ", "), n.ref.Name)
		}
	}
}
