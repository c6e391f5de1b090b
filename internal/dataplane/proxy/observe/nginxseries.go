package observe

import (
	"cmp"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

type nginxHistogram uint8

const (
	requestDuration nginxHistogram = iota
	responseDuration
	headerDuration
	connectDuration
	requestSize
	responseSize
	bytesSent
)

const (
	nginxPrefix = "nginx_ingress_controller_"
	nginxClass  = "k8s.io/ingress-nginx"
	micros      = 1e6
)

// These are ingress-nginx's default buckets, in microseconds and bytes.
var (
	timeBounds   = []int64{5e3, 10e3, 25e3, 50e3, 100e3, 250e3, 500e3, 1e6, 2.5e6, 5e6, 10e6}
	lengthBounds = []int64{10, 20, 30, 40, 50, 60, 70, 80, 90, 100}
	sizeBounds   = []int64{10, 100, 1e3, 1e4, 1e5, 1e6, 1e7}
)

var nginxHistograms = [...]struct {
	name, help string
	bounds     []int64
	perUnit    float64
}{
	requestDuration:  {"request_duration_seconds", "Time from a request's head to the end of its response.", timeBounds, micros},
	responseDuration: {"response_duration_seconds", "Time from asking the backend to the end of its response.", timeBounds, micros},
	headerDuration:   {"header_duration_seconds", "Time from asking the backend to its response's head.", timeBounds, micros},
	connectDuration:  {"connect_duration_seconds", "Time to get a connection to the backend.", timeBounds, micros},
	requestSize:      {"request_size", "Bytes of a request's head and body.", lengthBounds, 1},
	responseSize:     {"response_size", "Bytes of a response's head and body.", lengthBounds, 1},
	bytesSent:        {"bytes_sent", "As response_size, with wider buckets.", sizeBounds, 1},
}

type nginxSeries struct {
	nginxLabels
	histograms [len(nginxHistograms)]histogram
}

type histogram struct {
	// buckets has room for the longest list of bounds, and for what lies above them.
	buckets [12]atomic.Uint64
	sum     atomic.Int64
}

func (h *histogram) observe(bounds []int64, value int64) {
	bucket, _ := slices.BinarySearch(bounds, value)
	h.buckets[bucket].Add(1)
	if value != 0 {
		h.sum.Add(value)
	}
}

func (h *histogram) read(bounds []int64, perUnit float64) (count uint64, sum float64, buckets map[float64]uint64) {
	buckets = make(map[float64]uint64, len(bounds))
	for i, bound := range bounds {
		count += h.buckets[i].Load()
		buckets[float64(bound)/perUnit] = count
	}
	return count + h.buckets[len(bounds)].Load(), float64(h.sum.Load()) / perUnit, buckets
}

type nginxDescs struct {
	histograms                                         [len(nginxHistograms)]*prometheus.Desc
	requests, latency, configHash, connections, expiry *prometheus.Desc
}

func newNginxDescs(opts NginxOptions) (d nginxDescs) {
	controller := prometheus.Labels{"controller_namespace": opts.Namespace, "controller_class": nginxClass, "controller_pod": opts.Pod}
	labels := []string{"namespace", "ingress", "service", "canary", "host", "path", "method", "status"}
	for i, h := range nginxHistograms {
		d.histograms[i] = prometheus.NewDesc(nginxPrefix+h.name, h.help, labels, controller)
	}
	d.requests = prometheus.NewDesc(nginxPrefix+"requests", "Requests.", labels, controller)
	d.latency = prometheus.NewDesc(nginxPrefix+"ingress_upstream_latency_seconds", "The older name of connect_duration_seconds, which Flagger reads.", labels, controller)
	d.configHash = prometheus.NewDesc(nginxPrefix+"config_hash", "Always 0. Dashboards take their list of pods from its labels.", nil, controller)
	d.connections = prometheus.NewDesc(nginxPrefix+"nginx_process_connections", "Open TCP connections of clients.", []string{"state"}, controller)
	d.expiry = prometheus.NewDesc(nginxPrefix+"ssl_expire_time_seconds", "When each host's certificate expires.",
		[]string{"namespace", "secret_name", "host"}, prometheus.Labels{"class": nginxClass})
	return d
}

// Describe implements prometheus.Collector.
func (m *NginxMetrics) Describe(descs chan<- *prometheus.Desc) {
	d := &m.descs
	for _, desc := range append(d.histograms[:], d.requests, d.latency, d.configHash, d.connections, d.expiry) {
		descs <- desc
	}
}

// Collect implements prometheus.Collector. It gives nothing unless a route is counted.
func (m *NginxMetrics) Collect(out chan<- prometheus.Metric) {
	if m.served.Load() == 0 {
		return
	}
	d := &m.descs
	out <- prometheus.MustNewConstMetric(d.configHash, prometheus.GaugeValue, 0)
	out <- prometheus.MustNewConstMetric(d.connections, prometheus.GaugeValue, float64(m.opts.Connections()), "active")
	for certificate := range m.opts.Certificates {
		if pair := certificate.KeyPair; pair != nil {
			out <- prometheus.MustNewConstMetric(d.expiry, prometheus.GaugeValue, float64(pair.TLS.Leaf.NotAfter.Unix()),
				pair.Source.Namespace, pair.Source.Name, cmp.Or(certificate.Host, "_"))
		}
	}
	// A route can come back before its old series have closed, and one repeated series would fail the whole scrape.
	seen := map[nginxLabels]bool{}
	collect := func(route *nginxRoute) {
		for _, series := range route.all() {
			if !seen[series.nginxLabels] {
				seen[series.nginxLabels] = true
				series.collect(out, d)
			}
		}
	}
	collect(&m.other)
	for stored := range m.listed.Range {
		route, _ := stored.(*nginxRoute)
		collect(route)
	}
}

func (s *nginxSeries) collect(out chan<- prometheus.Metric, d *nginxDescs) {
	status := strconv.Itoa(s.status)
	if len(status) == 1 {
		status += "xx"
	}
	labels := []string{s.namespace, s.ingress, s.service, s.canary, s.host, s.path, s.method, status}
	for i, h := range nginxHistograms {
		count, sum, buckets := s.histograms[i].read(h.bounds, h.perUnit)
		if count == 0 {
			continue
		}
		out <- prometheus.MustNewConstHistogram(d.histograms[i], count, sum, buckets, labels...)
		if i == int(requestDuration) {
			out <- prometheus.MustNewConstMetric(d.requests, prometheus.CounterValue, float64(count), labels...)
		} else if i == int(connectDuration) {
			out <- prometheus.MustNewConstSummary(d.latency, count, sum, nil, labels...)
		}
	}
}
