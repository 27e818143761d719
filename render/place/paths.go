package place

import "sync"

// referencePath is a field that names another object.
type referencePath struct {
	// to is the kind that is named. If typed is set, a "kind" beside the name overrides it.
	to    string
	at    string
	typed bool
}

func to(kind string, paths ...string) []referencePath {
	all := make([]referencePath, len(paths))
	for i, at := range paths {
		all[i] = referencePath{to: kind, at: at}
	}
	return all
}

func toTyped(defaultKind string, paths ...string) []referencePath {
	all := to(defaultKind, paths...)
	for i := range all {
		all[i].typed = true
	}
	return all
}

func under(prefix string, groups ...[]referencePath) []referencePath {
	var all []referencePath
	for _, group := range groups {
		for _, path := range group {
			path.at = prefix + path.at
			all = append(all, path)
		}
	}
	return all
}

// podPaths lists the references of a pod template.
var podPaths = sync.OnceValue(func() []referencePath {
	container := under("",
		to(kindConfigMap, "env.valueFrom.configMapKeyRef.name", "envFrom.configMapRef.name"),
		to(kindSecret, "env.valueFrom.secretKeyRef.name", "envFrom.secretRef.name"),
	)
	volume := under("volumes.",
		to(kindConfigMap, "configMap.name", "projected.sources.configMap.name"),
		to(kindSecret, "secret.secretName", "projected.sources.secret.name", "csi.nodePublishSecretRef.name",
			"azureFile.secretName", "cephfs.secretRef.name", "cinder.secretRef.name", "flexVolume.secretRef.name",
			"iscsi.secretRef.name", "rbd.secretRef.name", "scaleIO.secretRef.name", "storageos.secretRef.name"),
		to(kindClaim, "persistentVolumeClaim.claimName"),
		to("SecretProviderClass", "csi.volumeAttributes.secretProviderClass"),
		under("ephemeral.volumeClaimTemplate.", claimPaths()),
	)
	return under("spec.",
		under("initContainers.", container), under("containers.", container), volume,
		to(kindSecret, "imagePullSecrets.name"),
		to(kindAccount, "serviceAccountName", "serviceAccount"),
		to(kindService, "subdomain"),
		to("ResourceClaim", "resourceClaims.resourceClaimName"),
		to("ResourceClaimTemplate", "resourceClaims.resourceClaimTemplateName"),
	)
})

func claimPaths() []referencePath {
	return toTyped(kindClaim, "spec.dataSource.name", "spec.dataSourceRef.name")
}

// referencePaths lists each kind's references, besides those of its pod template.
var referencePaths = sync.OnceValue(func() map[string][]referencePath {
	table := map[string][]referencePath{
		kindStatefulSet: under("", to(kindService, "spec.serviceName"), under("spec.volumeClaimTemplates.", claimPaths())),
		kindClaim:       claimPaths(),
		kindAccount:     to(kindSecret, "secrets.name", "imagePullSecrets.name"),
		kindSecret:      to(kindAccount, "metadata.annotations:kubernetes.io/service-account.name"),
		kindRoleBinding: under("", toTyped("Role", "roleRef.name"), toTyped(kindAccount, "subjects.name")),
		kindAutoscaler:  toTyped("Deployment", "spec.scaleTargetRef.name", "spec.metrics.object.describedObject.name"),

		"discovery.k8s.io/EndpointSlice":           to(kindService, "metadata.labels:kubernetes.io/service-name"),
		"autoscaling.k8s.io/VerticalPodAutoscaler": toTyped("Deployment", "spec.targetRef.name"),
		kindRollout: under("spec.",
			toTyped("Deployment", "workloadRef.name"),
			to(kindService, "strategy.canary.canaryService", "strategy.canary.stableService",
				"strategy.blueGreen.activeService", "strategy.blueGreen.previewService"),
			under("strategy.canary.trafficRouting.",
				to("Ingress", "nginx.stableIngress", "nginx.stableIngresses", "alb.ingress", "alb.ingresses"),
				to(kindService, "alb.rootService"),
				to("VirtualService", "istio.virtualService.name", "istio.virtualServices.name"),
				to("DestinationRule", "istio.destinationRule.name"),
			),
		),
	}
	addRoutePaths(table)
	addOperatorPaths(table)
	return table
})

func addRoutePaths(table map[string][]referencePath) {
	const nginx = "metadata.annotations:nginx.ingress.kubernetes.io/"
	table[kindIngress] = under("",
		to(kindService, "spec.rules.http.paths.backend.service.name", "spec.defaultBackend.service.name", nginx+"default-backend"),
		toTyped("", "spec.rules.http.paths.backend.resource.name", "spec.defaultBackend.resource.name"),
		to(kindSecret, "spec.tls.secretName", nginx+"auth-secret", nginx+"auth-tls-secret", nginx+"proxy-ssl-secret"),
		to(kindConfigMap, nginx+"custom-headers", nginx+"auth-proxy-set-headers"),
		to("Issuer", "metadata.annotations:cert-manager.io/issuer"),
	)
	for _, kind := range []string{"HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"} {
		table["gateway.networking.k8s.io/"+kind] = under("spec.",
			toTyped(kindService, "rules.backendRefs.name", "rules.filters.requestMirror.backendRef.name",
				"rules.backendRefs.filters.requestMirror.backendRef.name"),
			toTyped("Gateway", "parentRefs.name"),
			toTyped("", "rules.filters.extensionRef.name", "rules.backendRefs.filters.extensionRef.name"),
		)
	}
	table[kindGateway] = toTyped(kindSecret, "spec.listeners.tls.certificateRefs.name", "spec.infrastructure.parametersRef.name")
	table["gateway.networking.k8s.io/ReferenceGrant"] = toTyped("", "spec.to.name")
	table["gateway.networking.k8s.io/BackendTLSPolicy"] = toTyped("", "spec.targetRefs.name", "spec.validation.caCertificateRefs.name")
	table[kindOpenShift] = toTyped(kindService, "spec.to.name", "spec.alternateBackends.name")
	table[kindTraefikRoute] = under("spec.",
		toTyped(kindService, "routes.services.name"), to("Middleware", "routes.middlewares.name"), to(kindSecret, "tls.secretName"),
	)
	table[kindTraefikTCP] = under("spec.", to(kindService, "routes.services.name"), to(kindSecret, "tls.secretName"))
	table["traefik.io/Middleware"] = under("spec.",
		to(kindSecret, "basicAuth.secret", "digestAuth.secret"), to("Middleware", "chain.middlewares.name"), to(kindService, "errors.service.name"),
	)
	table[kindIstioRoute] = under("spec.",
		to("Gateway", "gateways", "http.match.gateways", "tcp.match.gateways", "tls.match.gateways"), to("VirtualService", "http.delegate.name"),
	)
	table[kindIstioGateway] = to(kindSecret, "spec.servers.tls.credentialName")
	for _, kind := range []string{kindIstioPolicy, "security.istio.io/RequestAuthentication", "telemetry.istio.io/Telemetry"} {
		table[kind] = toTyped("", "spec.targetRef.name", "spec.targetRefs.name")
	}
}

func addOperatorPaths(table map[string][]referencePath) {
	table[kindCertificate] = under("spec.",
		to(kindSecret, "secretName", "keystores.jks.passwordSecretRef.name", "keystores.pkcs12.passwordSecretRef.name"),
		toTyped("Issuer", "issuerRef.name"),
	)
	table["cert-manager.io/Issuer"] = under("spec.",
		to(kindSecret, "ca.secretName", "acme.privateKeySecretRef.name", "acme.externalAccountBinding.keySecretRef.name",
			"acme.solvers.dns01.cloudflare.apiTokenSecretRef.name", "acme.solvers.dns01.route53.secretAccessKeySecretRef.name",
			"acme.solvers.dns01.cloudDNS.serviceAccountSecretRef.name", "vault.auth.tokenSecretRef.name"),
	)
	table["external-secrets.io/ExternalSecret"] = under("spec.",
		to(kindSecret, "target.name", "target.template.templateFrom.secret.name"),
		to(kindConfigMap, "target.template.templateFrom.configMap.name"),
		toTyped("SecretStore", "secretStoreRef.name", "data.sourceRef.storeRef.name", "dataFrom.sourceRef.storeRef.name"),
		toTyped("", "dataFrom.sourceRef.generatorRef.name"),
	)
	table["external-secrets.io/SecretStore"] = under("spec.provider.",
		to(kindSecret, "aws.auth.secretRef.accessKeyIDSecretRef.name", "aws.auth.secretRef.secretAccessKeySecretRef.name",
			"gcpsm.auth.secretRef.secretAccessKeySecretRef.name", "vault.auth.tokenSecretRef.name", "vault.auth.appRole.secretRef.name",
			"azurekv.authSecretRef.clientId.name", "azurekv.authSecretRef.clientSecret.name"),
		to(kindAccount, "aws.auth.jwt.serviceAccountRef.name", "gcpsm.auth.workloadIdentity.serviceAccountRef.name",
			"vault.auth.kubernetes.serviceAccountRef.name", "azurekv.serviceAccountRef.name", "kubernetes.auth.serviceAccount.name"),
	)
	triggers := toTyped("TriggerAuthentication", "spec.triggers.authenticationRef.name")
	table[kindScaledJob] = triggers
	table[kindScaledObject] = under("", triggers, toTyped("Deployment", "spec.scaleTargetRef.name"))
	table["keda.sh/TriggerAuthentication"] = under("spec.", to(kindSecret, "secretTargetRef.name"), to(kindConfigMap, "configMapTargetRef.name"))

	endpoint := under("",
		to(kindSecret, "basicAuth.username.name", "basicAuth.password.name", "bearerTokenSecret.name", "authorization.credentials.name",
			"oauth2.clientSecret.name", "oauth2.clientId.secret.name", "tlsConfig.ca.secret.name", "tlsConfig.cert.secret.name", "tlsConfig.keySecret.name"),
		to(kindConfigMap, "oauth2.clientId.configMap.name", "tlsConfig.ca.configMap.name", "tlsConfig.cert.configMap.name"),
	)
	table[kindMonitor] = under("spec.endpoints.", endpoint)
	table["monitoring.coreos.com/PodMonitor"] = under("spec.podMetricsEndpoints.", endpoint)
}

// meshHostPaths lists the fields in which a kind names a Service by its host name.
func meshHostPaths(kind string) []string {
	switch kind {
	case kindIstioRoute:
		return []string{
			"spec.http.route.destination.host", "spec.tcp.route.destination.host", "spec.tls.route.destination.host",
			"spec.http.mirror.host", "spec.http.mirrors.destination.host", "spec.hosts",
		}
	case "networking.istio.io/DestinationRule":
		return []string{"spec.host"}
	case "networking.istio.io/Sidecar":
		return []string{"spec.egress.hosts"}
	case kindMonitor:
		return []string{"spec.endpoints.tlsConfig.serverName"}
	}
	return nil
}
