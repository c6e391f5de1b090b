package telemetry

import (
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

// A series goes when it has been unused for seriesLifetime, or is the least recent of more than maxSeries.
const (
	maxSeries      = 10_000
	seriesLifetime = time.Hour
)

// kongMetrics is the prometheus.Collector of the prometheus plugin, under Kong's names.
type kongMetrics struct {
	registerer          prometheus.Registerer
	requests, bandwidth *prometheus.CounterVec
	total, backend, own *prometheus.HistogramVec
	health              *prometheus.Desc
	series              *lru.Cache[series, time.Time]
	upstreams           *lru.Cache[string, watched]
}

type series struct {
	of     *prometheus.MetricVec
	labels [6]string
	count  int
}

type watched struct {
	pool    exchange.Pool
	checked bool
	used    time.Time
}

func registerKongMetrics(registerer prometheus.Registerer) (*kongMetrics, error) {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets ...float64) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{"service", "route", "workspace"})
	}
	slow := []float64{25, 50, 80, 100, 250, 400, 700, 1000, 2000, 5000, 10000, 30000, 60000}
	m := &kongMetrics{
		registerer: registerer,
		requests:   counter("kong_http_requests_total", "Requests by status code.", "service", "route", "code", "source", "workspace", "consumer"),
		bandwidth:  counter("kong_bandwidth_bytes", "Bytes of request and response bodies.", "service", "route", "direction", "workspace", "consumer"),
		total:      histogram("kong_request_latency_ms", "Whole time of a request.", slow...),
		backend:    histogram("kong_upstream_latency_ms", "Time until the backend answered.", slow...),
		own:        histogram("kong_kong_latency_ms", "Time before the backend was asked.", 1, 2, 5, 7, 10, 15, 20, 30, 50, 75, 100, 200, 500, 750, 1000, 3000, 6000),
		health:     prometheus.NewDesc("kong_upstream_target_health", "1 for each endpoint's state.", []string{"upstream", "target", "address", "state", "subsystem"}, nil),
	}
	m.series, _ = lru.NewWithEvict(maxSeries, func(s series, _ time.Time) { s.of.DeleteLabelValues(s.labels[:s.count]...) })
	m.upstreams, _ = lru.New[string, watched](maxSeries)
	return m, registerer.Register(m)
}

// Close implements io.Closer.
func (m *kongMetrics) Close() error {
	m.registerer.Unregister(m)
	return nil
}

func (m *kongMetrics) use(of *prometheus.MetricVec, labels []string) []string {
	s := series{of: of, count: len(labels)}
	for i, label := range labels {
		s.labels[i] = strings.ToValidUTF8(label, "?")
	}
	m.series.Add(s, time.Now())
	return s.labels[:s.count]
}

func (m *kongMetrics) add(to *prometheus.CounterVec, amount int64, labels ...string) {
	to.WithLabelValues(m.use(to.MetricVec, labels)...).Add(float64(amount))
}

func (m *kongMetrics) observe(to *prometheus.HistogramVec, took time.Duration, labels ...string) {
	to.WithLabelValues(m.use(to.MetricVec, labels)...).Observe(float64(took.Milliseconds()))
}

func (m *kongMetrics) vectors() []prometheus.Collector {
	return []prometheus.Collector{m.requests, m.bandwidth, m.total, m.backend, m.own}
}

// Describe implements prometheus.Collector.
func (m *kongMetrics) Describe(descs chan<- *prometheus.Desc) {
	for _, vector := range m.vectors() {
		vector.Describe(descs)
	}
	descs <- m.health
}

// Collect implements prometheus.Collector.
func (m *kongMetrics) Collect(out chan<- prometheus.Metric) {
	for s, used, ok := m.series.GetOldest(); ok && time.Since(used) > seriesLifetime; s, used, ok = m.series.GetOldest() {
		m.series.Remove(s)
	}
	for _, vector := range m.vectors() {
		vector.Collect(out)
	}
	for _, name := range m.upstreams.Keys() {
		entry, ok := m.upstreams.Peek(name)
		if !ok || time.Since(entry.used) > seriesLifetime {
			m.upstreams.Remove(name)
			continue
		}
		for address, healthy := range entry.pool.Health {
			current := "unhealthy"
			if !entry.checked {
				current = "healthchecks_off"
			} else if healthy {
				current = "healthy"
			}
			for _, state := range []string{"healthchecks_off", "healthy", "unhealthy", "dns_error"} {
				value := 0.0
				if state == current {
					value = 1
				}
				out <- prometheus.MustNewConstMetric(m.health, prometheus.GaugeValue, value, name, address, address, state, "http")
			}
		}
	}
}
