package apply

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

const (
	requestTimeout = time.Minute
	// bindingPatience is how long a refusal may be due to a RoleBinding, or a
	// namespace's default ServiceAccount, that is too new to count.
	bindingPatience = 1500 * time.Millisecond
)

// client reaches every kind, as any user, over one transport.
type client struct {
	rest *rest.RESTClient
	gate *gate
}

func newClient(config *rest.Config, concurrency int) (*client, error) {
	scheme := runtime.NewScheme()
	err := errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), batchv1.AddToScheme(scheme), metav1.AddMetaToScheme(scheme))
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.GroupVersion = &schema.GroupVersion{Version: "v1"}
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType = runtime.ContentTypeJSON
	config.QPS, config.RateLimiter = -1, nil
	config.Timeout = 0 // It would cut the watches short.
	// A warning may quote a Secret, so none is logged.
	config.WarningHandler, config.WarningHandlerWithContext = nil, rest.NoWarnings{}
	if config.UserAgent == "" {
		config.UserAgent = FieldManager
	}
	c, err := rest.RESTClientFor(config)
	return &client{c, newGate(concurrency)}, err
}

// request starts a request for a kind. An empty user is the controller itself,
// and an empty namespace all of them.
func (c *client) request(verb string, k kind, namespace, user string) *rest.Request {
	r := c.rest.Verb(verb).AbsPath(k.apiPath()).NamespaceIfScoped(namespace, namespace != "").Resource(k.resource)
	if user != "" {
		r.SetHeader(transport.ImpersonateUserHeader, user)
	}
	return r.SetHeader("Accept", accept(k, "PartialObjectMetadata"))
}

// listRequest starts a request for all objects of a kind.
func (c *client) listRequest(k kind, namespace, user string) *rest.Request {
	return c.request(http.MethodGet, k, namespace, user).SetHeader("Accept", accept(k, "PartialObjectMetadataList"))
}

func accept(k kind, partial string) string {
	as := ""
	if !k.traits().whole {
		as = ";as=" + partial + ";g=meta.k8s.io;v=v1"
	}
	return runtime.ContentTypeProtobuf + as + "," + runtime.ContentTypeJSON + as
}

// send makes a request within the concurrency limit.
func (c *client) send(ctx context.Context, r *rest.Request, urgent bool) (rest.Result, error) {
	if err := c.gate.enter(ctx, urgent); err != nil {
		return rest.Result{}, err
	}
	defer c.gate.leave()
	// At a high verbosity the client would log the body, a Secret's too.
	ctx, cancel := context.WithTimeout(logr.NewContext(ctx, logr.Discard()), requestTimeout)
	defer cancel()
	result := r.Do(ctx)
	return result, result.Error()
}

// patiently repeats try, until the deadline, while it is refused for want of
// something that was only just made.
func patiently(ctx context.Context, deadline time.Time, try func() error) error {
	for pause := 25 * time.Millisecond; ; pause *= 2 {
		err := try()
		if !lacksAccess(err) && !lacksServiceAccount(err) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
