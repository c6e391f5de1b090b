package kong

import "github.com/prometheus/client_golang/prometheus"

type metrics struct {
	pushes   *prometheus.HistogramVec
	replicas *prometheus.GaugeVec
	rejected prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer) *metrics {
	m := &metrics{
		pushes: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "signalbox_kong_push_seconds", Help: "Time to send a document to a Kong replica, by result: loaded, rejected or failed.",
			Buckets: prometheus.ExponentialBuckets(0.01, 4, 7),
		}, []string{"result"}),
		replicas: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "signalbox_kong_replicas", Help: "Kong replicas, by whether they have the latest document: current or behind.",
		}, []string{"state"}),
		rejected: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "signalbox_kong_rejected_parts", Help: "Routes, plugins and other parts that are closed or left out because Kong rejected them.",
		}),
	}
	if registry != nil {
		registry.MustRegister(m.pushes, m.replicas, m.rejected)
	}
	return m
}
