package observe

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

var (
	routeLabels    = []string{"kind", "namespace", "name", "route"}
	requestsDesc   = prometheus.NewDesc("signalbox_proxy_requests_total", "Requests, by route and class of status.", append(routeLabels[:4:4], "code"), nil)
	bytesDesc      = prometheus.NewDesc("signalbox_proxy_body_bytes_total", "Bytes of bodies received from clients and sent to them.", append(routeLabels[:4:4], "direction"), nil)
	durationDesc   = prometheus.NewDesc("signalbox_proxy_request_duration_seconds", "Time from a request's headers to the end of its response.", routeLabels, nil)
	durationBounds = [...]time.Duration{
		time.Millisecond, 5 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
		500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 10 * time.Second, time.Minute,
	}
)

// Metrics counts requests by route. A route gets series with its first request, while there is room, and loses them when it is removed.
type Metrics struct {
	// Nginx may be nil.
	Nginx *NginxMetrics
	room  atomic.Int64
	// listed holds the *routeCounters that are open.
	listed           sync.Map
	unmatched, other counters
}

type counters struct {
	classes        [5]atomic.Uint64
	buckets        [len(durationBounds) + 1]atomic.Uint64
	micros         atomic.Int64
	received, sent atomic.Int64
}

// NewMetrics takes the number of routes that may have series of their own.
func NewMetrics(room int) *Metrics {
	m := &Metrics{}
	m.room.Store(int64(room))
	return m
}

// Run counts the request once it is done.
func (m *Metrics) Run(x *exchange.Exchange) exchange.Result {
	x.OnDone(func() {
		if x.Meter != nil {
			x.Meter.Record(x)
		} else {
			m.unmatched.record(x)
		}
	})
	return exchange.Continue()
}

// RouteMeter is one route's [exchange.Meter], while it is held. Its counters outlive updates of the route.
type RouteMeter struct {
	metrics  *Metrics
	registry *shared.Registry
	owner    *report.Object
	route    *routing.Route
	held     atomic.Pointer[shared.Value[*routeCounters]]
	nginx    *nginxMeter
}

// Meter returns a route's meter.
func (m *Metrics) Meter(registry *shared.Registry, owner *report.Object, route *routing.Route) *RouteMeter {
	return &RouteMeter{metrics: m, registry: registry, owner: owner, route: route, nginx: m.Nginx.meter(owner, route)}
}

type routeCounters struct {
	counters
	metrics *Metrics
	labels  [4]string
}

var errNoRoom = errors.New("too many routes have series")

// Hold implements [routing.Holder].
func (r *RouteMeter) Hold() {
	m, labels := r.metrics, [4]string{r.owner.Kind, r.owner.Namespace, r.owner.Name, strings.ToValidUTF8(r.route.Host+r.route.Match.Path.Value, "?")}
	r.held.Store(shared.Hold(r.registry, labels, func(context.Context) (*routeCounters, error) {
		if !take(&m.room) {
			return nil, errNoRoom
		}
		own := &routeCounters{metrics: m, labels: labels}
		m.listed.Store(own, nil)
		return own, nil
	}))
	if r.nginx != nil {
		r.nginx.hold(r.registry)
	}
}

// Release implements [routing.Holder].
func (r *RouteMeter) Release() {
	r.held.Load().Release()
	if r.nginx != nil {
		r.nginx.release()
	}
}

// Record implements [exchange.Meter].
func (r *RouteMeter) Record(x *exchange.Exchange) {
	if own, err := r.held.Load().Get(); err == nil {
		own.record(x)
	} else {
		r.metrics.other.record(x)
	}
	if r.nginx != nil {
		r.nginx.record(x)
	}
}

// Close implements io.Closer.
func (c *routeCounters) Close() error {
	c.metrics.room.Add(1)
	c.metrics.listed.Delete(c)
	return nil
}

func (c *counters) record(x *exchange.Exchange) {
	took := time.Since(x.Started)
	c.classes[min(max(x.Status/100, 1), len(c.classes))-1].Add(1)
	bucket := 0
	for bucket < len(durationBounds) && took > durationBounds[bucket] {
		bucket++
	}
	c.buckets[bucket].Add(1)
	c.micros.Add(took.Microseconds())
	c.received.Add(x.Received)
	c.sent.Add(x.Sent)
}

// Describe implements prometheus.Collector.
func (*Metrics) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{requestsDesc, bytesDesc, durationDesc} {
		descs <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	m.unmatched.collect(out, [4]string{3: "unmatched"})
	m.other.collect(out, [4]string{3: "other"})
	// A route can come back before its old counters have closed, and one repeated series would fail the whole scrape.
	seen := map[[4]string]bool{}
	for stored := range m.listed.Range {
		if own, _ := stored.(*routeCounters); !seen[own.labels] {
			seen[own.labels] = true
			own.collect(out, own.labels)
		}
	}
}

func (c *counters) collect(out chan<- prometheus.Metric, labels [4]string) {
	counter := func(desc *prometheus.Desc, value float64, last string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, append(labels[:], last)...)
	}
	for class := range c.classes {
		if count := c.classes[class].Load(); count > 0 || class > 0 {
			counter(requestsDesc, float64(count), strconv.Itoa(class+1)+"xx")
		}
	}
	counter(bytesDesc, float64(c.received.Load()), "received")
	counter(bytesDesc, float64(c.sent.Load()), "sent")
	var total uint64
	buckets := make(map[float64]uint64, len(durationBounds))
	for i, bound := range durationBounds {
		total += c.buckets[i].Load()
		buckets[bound.Seconds()] = total
	}
	total += c.buckets[len(durationBounds)].Load()
	out <- prometheus.MustNewConstHistogram(durationDesc, total, float64(c.micros.Load())/1e6, buckets, labels[:]...)
}
