package worker

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"offshoot.dev/offshoot/preview/api"
)

// metrics are ours. Requests, queues and the Go runtime are in controller-runtime's registry.
type metrics struct {
	registry       *prometheus.Registry
	pushToApplied  prometheus.Histogram
	renders        *prometheus.HistogramVec
	writes, errors *prometheus.CounterVec
}

func newMetrics(w *worker) *metrics {
	seconds := prometheus.ExponentialBucketsRange(0.005, 1800, 15)
	m := &metrics{
		registry: prometheus.NewRegistry(),
		pushToApplied: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "offshoot_push_to_applied_seconds", Help: "Time from finding a push to applying it.", Buckets: seconds,
		}),
		renders: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "offshoot_render_seconds", Help: "Time to read a commit, by result.", Buckets: seconds,
		}, []string{"result"}),
		writes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "offshoot_object_writes_total", Help: "Writes to applications' objects, by action.",
		}, []string{"action"}),
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "offshoot_errors_total", Help: "Failures that are retried, by source.",
		}, []string{"source"}),
	}
	for _, source := range []string{"application", "environment", "forge", "git"} {
		m.errors.WithLabelValues(source)
	}
	states := prometheus.NewDesc("offshoot_environments", "Environments, by application and state.", []string{"application", "state"}, nil)
	m.registry.MustRegister(m.pushToApplied, m.renders, m.writes, m.errors, stateCollector{w, states})
	return m
}

func (m *metrics) observeRender(took time.Duration, failed bool) {
	result := "ok"
	if failed {
		result = "failed"
	}
	m.renders.WithLabelValues(result).Observe(took.Seconds())
}

// stateCollector counts this shard's environments when asked. A standby reports none, so sums are right.
type stateCollector struct {
	*worker
	desc *prometheus.Desc
}

func (c stateCollector) Describe(out chan<- *prometheus.Desc) { out <- c.desc }

func (c stateCollector) Collect(out chan<- prometheus.Metric) {
	var list api.EnvironmentList
	if !c.environments.running() || c.client.List(c.lifetime, &list, client.UnsafeDisableDeepCopy) != nil {
		return
	}
	counts := map[[2]string]float64{}
	for i := range list.Items {
		if e := &list.Items[i]; c.serves(e) && e.Status.State != "" {
			counts[[2]string{e.Application(), string(e.Status.State)}]++
		}
	}
	for labels, count := range counts {
		out <- prometheus.MustNewConstMetric(c.desc, prometheus.GaugeValue, count, labels[:]...)
	}
}
