package observe

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// seriesLabels are an object's kind, namespace and name, and then one of its routes or of its Services.
type seriesLabels [4]string

func describe(name, help, subject string, more ...string) *prometheus.Desc {
	return prometheus.NewDesc("signalbox_proxy_"+name, help, append([]string{"kind", "namespace", "name", subject}, more...), nil)
}

var (
	routeDescs = counterDescs{
		requests: describe("requests_total", "Requests, by route and class of status.", "route", "code"),
		duration: describe("request_duration_seconds", "Time from a request's headers to the end of its response.", "route"),
		bytes:    describe("body_bytes_total", "Bytes of bodies received from clients and sent to them.", "route", "direction"),
		causes:   describe("causes_total", "Answers that the proxy made or cut short, by cause and by the step that did.", "route", "cause", "step"),
	}
	backendDescs = counterDescs{
		requests: describe("backend_requests_total", "Requests that a Service was asked, or had no endpoint for, by class of the client's status.", "service", "code"),
		duration: describe("backend_request_duration_seconds", "Time from the headers of such a request to the end of its response.", "service"),
	}
)

// Metrics counts requests by route and by backend. Each gets series with its first request, while there is room, and loses them when it is removed.
type Metrics struct {
	// Nginx may be nil.
	Nginx            *NginxMetrics
	routes, backends family
	unmatched        counters
}

// family is the series of routes, or those of backends.
type family struct {
	descs *counterDescs
	room  atomic.Int64
	// listed holds the *series that are open.
	listed sync.Map
	// other counts what has found no room.
	other counters
}

// NewMetrics takes the number of routes, and of backends, that may have series of their own.
func NewMetrics(room int) *Metrics {
	m := &Metrics{routes: family{descs: &routeDescs}, backends: family{descs: &backendDescs}}
	m.routes.room.Store(int64(room))
	m.backends.room.Store(int64(room))
	return m
}

// Run gives a request without a route its meter.
func (m *Metrics) Run(x *exchange.Exchange) exchange.Result {
	if x.Meter == nil {
		x.Meter = &m.unmatched
	}
	return exchange.Continue()
}

// series are counters that outlive updates of their route.
type series struct {
	counters
	seriesKey
}

type seriesKey struct {
	family *family
	labels seriesLabels
}

// Close implements io.Closer.
func (s *series) Close() error {
	s.family.room.Add(1)
	s.family.listed.Delete(s)
	return nil
}

// meter is a way to some series, while it is held.
type meter struct {
	key      seriesKey
	registry *shared.Registry
	held     atomic.Pointer[shared.Value[*series]]
}

var errNoRoom = errors.New("too many have series")

// Hold implements [routing.Holder].
func (m *meter) Hold() {
	key := m.key
	m.held.Store(shared.Hold(m.registry, key, func(context.Context) (*series, error) {
		if !take(&key.family.room) {
			return nil, errNoRoom
		}
		own := &series{seriesKey: key}
		key.family.listed.Store(own, nil)
		return own, nil
	}))
}

// Release implements [routing.Holder].
func (m *meter) Release() { m.held.Load().Release() }

func (m *meter) record(x *exchange.Exchange) {
	if own, err := m.held.Load().Get(); err == nil {
		own.Record(x)
	} else {
		m.key.family.other.Record(x)
	}
}

// RouteMeter is one route's [exchange.Meter], while it is held.
type RouteMeter struct {
	meter
	nginx *nginxMeter
}

// Meter returns a route's meter.
func (m *Metrics) Meter(registry *shared.Registry, owner *report.Object, route *routing.Route) *RouteMeter {
	labels := seriesLabels{owner.Kind, owner.Namespace, owner.Name, strings.ToValidUTF8(route.Host+route.Match.Path.Value, "?")}
	return &RouteMeter{meter: meter{key: seriesKey{&m.routes, labels}, registry: registry}, nginx: m.Nginx.meter(owner, route)}
}

// Hold implements [routing.Holder].
func (r *RouteMeter) Hold() {
	r.meter.Hold()
	if r.nginx != nil {
		r.nginx.hold(r.registry)
	}
}

// Release implements [routing.Holder].
func (r *RouteMeter) Release() {
	r.meter.Release()
	if r.nginx != nil {
		r.nginx.release()
	}
}

// Record implements [exchange.Meter].
func (r *RouteMeter) Record(x *exchange.Exchange) {
	r.record(x)
	if r.nginx != nil {
		r.nginx.record(x)
	}
}

// BackendMeter is the [exchange.Meter] of one Service of an object, while it is held.
type BackendMeter struct{ meter }

// BackendMeter returns a backend's meter. A Service of another namespace than the object's is named with that.
func (m *Metrics) BackendMeter(registry *shared.Registry, owner *report.Object, service routing.ServicePort) *BackendMeter {
	name := service.Name
	if service.Namespace != owner.Namespace {
		name = service.Namespace + "/" + name
	}
	return &BackendMeter{meter{key: seriesKey{&m.backends, seriesLabels{owner.Kind, owner.Namespace, owner.Name, name}}, registry: registry}}
}

// Record leaves out the requests that a step answered, which say nothing of the backend.
func (b *BackendMeter) Record(x *exchange.Exchange) {
	if x.Tries > 0 || x.Cause == exchange.NoEndpoints || x.Cause == exchange.InvalidBackend {
		b.record(x)
	}
}

// Describe implements prometheus.Collector.
func (*Metrics) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		routeDescs.requests, routeDescs.duration, routeDescs.bytes, routeDescs.causes, backendDescs.requests, backendDescs.duration,
	} {
		descs <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	m.unmatched.collect(out, &routeDescs, []string{3: "unmatched"})
	m.routes.collect(out)
	m.backends.collect(out)
}

func (f *family) collect(out chan<- prometheus.Metric) {
	f.other.collect(out, f.descs, []string{3: "other"})
	// A route can come back before its old counters have closed, and one repeated series would fail the whole scrape.
	seen := map[seriesLabels]bool{}
	for stored := range f.listed.Range {
		own, _ := stored.(*series)
		if !seen[own.labels] {
			seen[own.labels] = true
			own.collect(out, f.descs, own.labels[:])
		}
	}
}
