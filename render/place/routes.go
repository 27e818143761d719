package place

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"offshoot.dev/offshoot/render/model"
)

func isGatewayRoute(kind string) bool {
	name, ok := strings.CutPrefix(kind, "gateway.networking.k8s.io/")
	return ok && (name == "HTTPRoute" || name == "GRPCRoute" || name == "TLSRoute")
}

func isRoute(kind string) bool {
	return isGatewayRoute(kind) || slices.Contains([]string{kindIngress, kindIstioRoute, kindTraefikRoute, kindTraefikTCP, kindOpenShift}, kind)
}

// isInsideMesh reports whether a route steers calls between pods, and lets nothing in from outside.
func isInsideMesh(n *node) bool {
	spec := model.Map(n.declared.Body, "spec")
	if n.kind == kindIstioRoute {
		return !slices.ContainsFunc(stringsAt(spec, "gateways"), func(name string) bool { return name != "mesh" })
	}
	parents := model.Maps(spec, "parentRefs")
	return len(parents) > 0 && !slices.ContainsFunc(parents, func(parent map[string]any) bool { return parent["kind"] != kindService })
}

// routesOf returns the ways in from outside that an object declares.
func (p *placer) routesOf(n *node) []route {
	if !isRoute(n.kind) || isInsideMesh(n) {
		return nil
	}
	spec := model.Map(n.declared.Body, "spec")
	var routes []route
	add := func(hosts, paths, services []string) {
		if len(hosts) == 0 {
			hosts = []string{""}
		}
		for _, host := range hosts {
			routes = append(routes, route{from: n, host: exactHost(host), path: urlPath(cmp.Or(paths...)), service: cmp.Or(services...)})
		}
	}
	switch n.kind {
	case kindIngress:
		return p.ingressRoutes(n)
	case kindOpenShift:
		add(stringsAt(spec, "host"), stringsAt(spec, "path"), stringsAt(spec, "to.name"))
	case kindTraefikRoute, kindTraefikTCP:
		for _, rule := range model.Maps(spec, "routes") {
			add(traefikHosts(model.String(rule, "match")), nil, stringsAt(rule, "services.name"))
		}
	case kindIstioRoute:
		hosts := slices.DeleteFunc(stringsAt(spec, "hosts"), p.isServiceHost)
		for _, rule := range slices.Concat(model.Maps(spec, "http"), model.Maps(spec, "tls"), model.Maps(spec, "tcp")) {
			host, _ := p.book.Host(cmp.Or(stringsAt(rule, "route.destination.host")...))
			add(hosts, stringsAt(rule, "match.uri.prefix"), []string{host.Service})
		}
	default:
		for _, rule := range model.Maps(spec, "rules") {
			add(stringsAt(spec, "hostnames"), stringsAt(rule, "matches.path.value"), stringsAt(rule, "backendRefs.name"))
		}
	}
	return routes
}

func (p *placer) isServiceHost(text string) bool {
	_, ok := p.book.Host(text)
	return ok
}

// placeHosts puts the preview's hosts wherever a copy would claim the application's.
func (p *placer) placeHosts(n *node) {
	spec := model.Map(n.placed.Body, "spec")
	switch {
	case n.kind == kindIngress:
		p.placeIngress(n)
	case spec == nil:
	case n.kind == kindCertificate:
		p.placeCertificate(spec)
	case !p.preview():
	case n.kind == kindGateway:
		p.placeGateway(spec)
	case n.kind == kindIstioGateway:
		expandStrings(spec, "servers.hosts", p.gatewayHosts)
	case isRoute(n.kind) && !isInsideMesh(n):
		p.placeRoute(n, spec)
		if len(p.IngressAnnotations) > 0 {
			p.warn(n, "--ingress-annotation applies to Ingresses only, so a sign-in set up that way does not guard this route")
		}
	}
}

func (p *placer) placeRoute(n *node, spec map[string]any) {
	switch n.kind {
	case kindOpenShift:
		spec["host"] = p.hostFor(model.String(spec, "host"))
		deleteKeys(spec, "subdomain", "wildcardPolicy")
	case kindTraefikRoute, kindTraefikTCP:
		eachMap(spec, "routes", func(rule map[string]any) {
			rule["match"] = p.traefikMatch(model.String(rule, "match"), n.kind == kindTraefikTCP)
		})
		delete(model.Map(spec, "tls"), "domains")
		if p.TLSSecret != "" && n.kind == kindTraefikRoute {
			spec["tls"] = map[string]any{"secretName": p.out.NameOf(kindSecret, p.TLSSecret)}
		}
	case kindIstioRoute:
		var hosts []string
		for _, host := range stringsAt(n.declared.Body, "spec.hosts") {
			if p.isServiceHost(host) {
				hosts = append(hosts, p.followMeshHost(host))
			} else {
				hosts = append(hosts, p.hostFor(host))
			}
		}
		spec["hosts"] = toList(distinct(hosts))
		expandStrings(spec, "tls.match.sniHosts", func(host string) []string { return []string{p.hostFor(host)} })
		editStrings(spec, "http.redirect.authority", p.replaceHosts)
	default:
		if len(model.List(spec, "hostnames")) == 0 {
			spec["hostnames"] = []any{""}
		}
		expandStrings(spec, "hostnames", func(host string) []string { return []string{p.hostFor(host)} })
		editStrings(spec, "rules.filters.requestRedirect.hostname", p.replaceHosts)
	}
}

// placeGateway lets a declared Gateway accept the preview's routes. It serves only the hosts that those name.
func (p *placer) placeGateway(spec map[string]any) {
	delete(spec, "addresses")
	editStrings(spec, "listeners.hostname", func(host string) string {
		if exactHost(host) == "" {
			return "*." + p.Domain
		}
		return p.hostFor(host)
	})
	if p.TLSSecret != "" {
		eachField(spec, "listeners.tls.certificateRefs", func(tls map[string]any, key string) {
			tls[key] = []any{map[string]any{"name": p.out.NameOf(kindSecret, p.TLSSecret)}}
		})
	}
}

// gatewayHosts replaces one host of an Istio Gateway, whose proxy other applications use too.
func (p *placer) gatewayHosts(text string) []string {
	prefix := ""
	if namespace, host, ok := strings.Cut(text, "/"); ok {
		prefix, text = p.followNamespace(namespace)+"/", host
	}
	if exactHost(text) != "" {
		return []string{prefix + p.hostFor(text)}
	}
	hosts := make([]string, len(p.site.served))
	for i, host := range p.site.served {
		hosts[i] = prefix + host
	}
	return hosts
}

// placeCertificate asks for this environment's names. A Service's original name stays, as it still works.
func (p *placer) placeCertificate(spec map[string]any) {
	names := func(name string) []string {
		wildcard, rest := "", name
		if after, ok := strings.CutPrefix(name, "*."); ok {
			wildcard, rest = "*.", after
		}
		internal := !strings.Contains(rest, ".") || strings.HasSuffix(rest, ".svc") || strings.HasSuffix(rest, "."+p.ClusterDomain)
		switch {
		case p.isServiceHost(rest):
			return []string{name, wildcard + p.followMeshHost(rest)}
		case internal || !p.preview():
			return []string{name}
		case wildcard != "":
			return p.site.served
		}
		return []string{p.hostFor(name)}
	}
	if common := model.String(spec, "commonName"); slices.Contains(stringsAt(spec, "dnsNames"), common) || p.site.backends[common] != "" {
		spec["commonName"] = names(common)[0]
	}
	expandStrings(spec, "dnsNames", names)
}

var traefikHost = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("Host(SNI|Header)?(Regexp)?\\(((?:\\s*(?:`[^`]*`|\"[^\"]*\")\\s*,?)*)\\)")
})

// traefikHosts returns the hosts that a rule's matchers name, with "" for a pattern.
func traefikHosts(match string) []string {
	var hosts []string
	for _, matcher := range traefikHost().FindAllStringSubmatch(match, -1) {
		if matcher[2] != "" {
			hosts = append(hosts, "")
			continue
		}
		for host := range strings.SplitSeq(matcher[3], ",") {
			hosts = append(hosts, strings.Trim(host, " \t\n`\""))
		}
	}
	return hosts
}

func (p *placer) traefikMatch(match string, tcp bool) string {
	matcher := "Host"
	if tcp {
		matcher = "HostSNI"
	}
	anyOf := func(declared []string) string {
		terms := []string{matcher + "(`" + p.hostFor(cmp.Or(declared...)) + "`)"}
		for _, host := range declared {
			terms = append(terms, matcher+"(`"+p.hostFor(host)+"`)")
		}
		if terms = distinct(terms); len(terms) == 1 {
			return terms[0]
		}
		return "(" + strings.Join(terms, " || ") + ")"
	}
	declared := traefikHosts(match)
	moved := traefikHost().ReplaceAllStringFunc(match, func(one string) string { return anyOf(traefikHosts(one)) })
	if len(declared) == 0 || strings.ContainsAny(match, "|!") {
		// One side of an "or", or a negation, can match on any host.
		return anyOf(declared) + " && (" + moved + ")"
	}
	return moved
}

const middlewaresAnnotation = "traefik.ingress.kubernetes.io/router.middlewares"

// middlewares returns the declared Middlewares among those that a Traefik annotation lists, each
// as <namespace>-<name>@kubernetescrd, with nil for the others.
func (p *placer) middlewares(list string) []*node {
	var nodes []*node
	for item := range strings.SplitSeq(list, ",") {
		var found *node
		full, _ := strings.CutSuffix(strings.TrimSpace(item), "@kubernetescrd")
		for i, c := range full {
			if c == '-' && i > 0 && found == nil {
				found = p.target(reference{kind: "Middleware", namespace: full[:i], name: full[i+1:]})
			}
		}
		nodes = append(nodes, found)
	}
	return nodes
}

func (p *placer) followMiddlewares(list string) string {
	items := strings.Split(list, ",")
	for i, n := range p.middlewares(list) {
		if n != nil {
			items[i] = p.namespace + "-" + p.out.NameOf(n.ref.Kind, n.ref.Name) + "@kubernetescrd"
		}
	}
	return strings.Join(items, ",")
}
