package worker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"offshoot.dev/offshoot/gitsource/forge"
	"offshoot.dev/offshoot/preview/api"
)

// setUpServer serves on every replica, leader or not.
func (w *worker) setUpServer(mgr manager.Manager) error {
	if w.Listen == "" {
		return nil
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /hooks/{application}", w.serveHook)
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{w.metrics.registry, runtimemetrics.Registry}, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(out http.ResponseWriter, _ *http.Request) { fmt.Fprintln(out, "ok") })
	mux.HandleFunc("GET /readyz", func(out http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithTimeout(request.Context(), time.Second)
		defer cancel()
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			http.Error(out, "the watches are not in step yet", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(out, "ok")
	})
	if w.Console != nil {
		mux.Handle("/", w.Console)
	}
	listener, err := net.Listen("tcp", w.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	return mgr.Add(&manager.Server{
		Name: "http", Listener: listener, ShutdownTimeout: new(5 * time.Second),
		Server: &http.Server{
			Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
			// The console's event streams end with the controller.
			BaseContext: func(net.Listener) context.Context { return w.lifetime },
		},
	})
}

// serveHook hurries a poll, and believes nothing else that a webhook says.
func (w *worker) serveHook(out http.ResponseWriter, request *http.Request) {
	_ = http.NewResponseController(out).SetReadDeadline(time.Now().Add(time.Minute))
	ctx := request.Context()
	app, err := w.application(ctx, request.PathValue("application"))
	// An unknown application has no secret, so it looks like a wrong signature and reveals no name.
	var secret []byte
	if app != nil && err == nil {
		if a, err := w.remotes.open(ctx, app); err == nil {
			secret = a.webhookSecret
		}
	}
	switch err := forge.VerifyWebhook(request, secret); {
	case errors.Is(err, forge.ErrTooLarge):
		http.Error(out, err.Error(), http.StatusRequestEntityTooLarge)
	case err != nil:
		http.Error(out, "the webhook must be signed with the webhookSecret of the application's Secret", http.StatusUnauthorized)
	case w.requestPoll(ctx, app) != nil:
		http.Error(out, "the poll could not be requested; the next one is due anyway", http.StatusServiceUnavailable)
	default:
		out.WriteHeader(http.StatusAccepted)
	}
}

// requestPoll goes through the cluster only when another replica or shard does the polling.
func (w *worker) requestPoll(ctx context.Context, app *api.Application) error {
	if w.applications.running() && w.serves(app) {
		w.remotes.hurry(app.Name)
		return nil
	}
	requested := w.stub(app)
	patch := client.MergeFrom(requested.DeepCopy())
	requested.Annotations = map[string]string{meta.ReconcileRequestAnnotation: time.Now().Format(time.RFC3339Nano)}
	return w.client.Patch(ctx, requested, patch)
}
