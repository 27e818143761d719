// Package ops holds the operations that the command line and the console share. Each one runs
// with its caller's credentials and returns typed results and errors. It prints nothing, and
// leaves to the controller everything but the specs and the secrets that people write.
package ops

import (
	"fmt"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"offshoot.dev/offshoot/preview/api"
)

// Client acts for one user on the resources in one controller's namespace. It is safe for concurrent use.
type Client struct {
	kube      client.WithWatch
	http      *http.Client
	config    *rest.Config
	namespace string
}

// New returns a client with the credentials of config. It sends no request.
func New(config *rest.Config, namespace string) (*Client, error) {
	server, err := newServer(config, namespace)
	if err != nil {
		return nil, err
	}
	return server.client(server.http)
}

// Server makes clients for many visitors, which share its connections.
type Server struct {
	config    *rest.Config
	namespace string
	http      *http.Client
	scheme    *runtime.Scheme
	mapper    apimeta.RESTMapper
}

// NewServer takes the address and the certificate authority from config, and none of its credentials.
func NewServer(config *rest.Config, namespace string) (*Server, error) {
	return newServer(rest.AnonymousClientConfig(config), namespace)
}

// As returns a client that sends a visitor's token. It is cheap, and sends no request.
func (s *Server) As(token string) (*Client, error) {
	return s.client(&http.Client{Transport: transport.NewBearerAuthRoundTripper(token, s.http.Transport)})
}

func newServer(config *rest.Config, namespace string) (*Server, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	config.WarningHandlerWithContext = rest.NoWarnings{}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("prepare the connection to the cluster: %w", err)
	}
	if httpClient.Transport == nil {
		httpClient = &http.Client{Transport: http.DefaultTransport}
	}
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(api.AddToScheme, corev1.AddToScheme, authenticationv1.AddToScheme, authorizationv1.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return &Server{config: config, namespace: namespace, http: httpClient, scheme: scheme, mapper: knownKinds()}, nil
}

// knownKinds spares every command the requests of discovery.
func knownKinds() apimeta.RESTMapper {
	mapper := apimeta.NewDefaultRESTMapper(nil)
	for _, kind := range []string{"Application", "Environment"} {
		mapper.Add(api.GroupVersion().WithKind(kind), apimeta.RESTScopeNamespace)
	}
	for _, kind := range []string{"Secret", "ConfigMap", "Pod", "PersistentVolumeClaim"} {
		mapper.Add(corev1.SchemeGroupVersion.WithKind(kind), apimeta.RESTScopeNamespace)
	}
	mapper.Add(authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"), apimeta.RESTScopeRoot)
	mapper.Add(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"), apimeta.RESTScopeRoot)
	return mapper
}

func (s *Server) client(httpClient *http.Client) (*Client, error) {
	kube, err := client.NewWithWatch(s.config, client.Options{HTTPClient: httpClient, Scheme: s.scheme, Mapper: s.mapper})
	if err != nil {
		return nil, fmt.Errorf("prepare the connection to the cluster: %w", err)
	}
	return &Client{kube: kube, http: httpClient, config: s.config, namespace: s.namespace}, nil
}

// Namespace returns the controller's namespace.
func (c *Client) Namespace() string { return c.namespace }

func (c *Client) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: c.namespace, Name: name}
}
