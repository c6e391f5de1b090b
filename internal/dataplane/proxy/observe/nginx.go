package observe

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// A client picks the method, and can often pick the status. So a route has only so many exact pairs of them, and routes
// only so many on average. Further requests count under the method OTHER and their class of status, such as 5xx.
const (
	pairsPerRoute, averagePairs = 16, 4
	otherMethod                 = "OTHER"
)

var knownMethods = []string{
	http.MethodGet, http.MethodPost, http.MethodHead, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions,
}

// NginxOptions configure [NginxMetrics].
type NginxOptions struct {
	// AllClasses counts every Ingress, and not just those of ingress-nginx's classes.
	AllClasses bool
	// Namespace and Pod are the proxy's own.
	Namespace, Pod string
	// Routes is how many may have series of their own.
	Routes       int
	Certificates func(yield func(*routing.Certificate) bool)
	Connections  func() int
}

// NginxMetrics counts the requests of Ingresses under ingress-nginx's names and labels.
type NginxMetrics struct {
	opts  NginxOptions
	descs nginxDescs
	// routeRoom and pairRoom are what is left, and served counts the routes that are held.
	routeRoom, pairRoom, served atomic.Int64
	// listed holds the *nginxRoute that are open.
	listed sync.Map
	other  nginxRoute
}

// NewNginxMetrics returns a prometheus.Collector.
func NewNginxMetrics(opts NginxOptions) *NginxMetrics {
	m := &NginxMetrics{opts: opts, descs: newNginxDescs(opts)}
	m.routeRoom.Store(int64(opts.Routes))
	m.pairRoom.Store(int64(opts.Routes) * averagePairs)
	m.other.metrics = m
	return m
}

// nginxRoute is the series of a rule. Those of a canary's have its main Ingress's labels, as in ingress-nginx.
type nginxRoute struct {
	metrics *NginxMetrics
	series  atomic.Pointer[[]*nginxSeries]

	// mu guards adding to series.
	mu     sync.Mutex
	pairs  int64
	closed bool
}

type nginxLabels struct {
	namespace, ingress, service, canary, host, path, method string
	// status is a code, or under 10 for a class.
	status int
}

// nginxMeter is a route's way to its series.
type nginxMeter struct {
	metrics *NginxMetrics
	own     nginxLabels
	held    atomic.Pointer[shared.Value[*nginxRoute]]
}

// meter returns nil for a route that is not counted.
func (m *NginxMetrics) meter(owner *report.Object, route *routing.Route) *nginxMeter {
	if m == nil || owner.Kind != "Ingress" || route.Policy.Dialect != routing.Nginx && !m.opts.AllClasses {
		return nil
	}
	own := nginxLabels{namespace: owner.Namespace, ingress: owner.Name, service: serviceOf(route).Name, host: cmp.Or(route.Host, "_"), path: route.Match.Path.Value}
	if route.Nginx != nil {
		own.path = route.Nginx.Path
	}
	own.path = strings.ToValidUTF8(cmp.Or(own.path, "/"), "?")
	if route.Canary != nil {
		own.canary = owner.Namespace + "-" + own.service + "-" + strconv.Itoa(int(serviceOf(route).Port))
	}
	return &nginxMeter{metrics: m, own: own}
}

func serviceOf(route *routing.Route) routing.ServicePort {
	if len(route.Backends) == 0 {
		return routing.ServicePort{}
	}
	return route.Backends[0].Service
}

func (n *nginxMeter) hold(registry *shared.Registry) {
	m := n.metrics
	m.served.Add(1)
	n.held.Store(shared.Hold(registry, n.own, func(context.Context) (*nginxRoute, error) {
		if !take(&m.routeRoom) {
			return nil, errNoRoom
		}
		route := &nginxRoute{metrics: m}
		m.listed.Store(route, nil)
		return route, nil
	}))
}

func (n *nginxMeter) release() {
	n.metrics.served.Add(-1)
	n.held.Load().Release()
}

func take(room *atomic.Int64) bool {
	if room.Add(-1) < 0 {
		room.Add(1)
		return false
	}
	return true
}

func (n *nginxMeter) record(x *exchange.Exchange) {
	labels := n.own
	if labels.canary != "" {
		labels.namespace, labels.ingress, labels.service = x.Owner.Namespace, x.Owner.Name, serviceOf(x.Route).Name
	}
	route, err := n.held.Load().Get()
	if err != nil {
		route, labels = &n.metrics.other, nginxLabels{}
	}
	labels.method, labels.status = otherMethod, x.Status
	// The constant, since the request's own text may share memory with its whole head.
	if at := slices.Index(knownMethods, x.Method); at >= 0 {
		labels.method = knownMethods[at]
	}
	route.seriesOf(labels).record(x)
}

func (r *nginxRoute) all() []*nginxSeries {
	if all := r.series.Load(); all != nil {
		return *all
	}
	return nil
}

func (r *nginxRoute) find(labels *nginxLabels) *nginxSeries {
	for _, series := range r.all() {
		if series.status == labels.status && series.nginxLabels == *labels {
			return series
		}
	}
	return nil
}

func (r *nginxRoute) seriesOf(labels nginxLabels) *nginxSeries {
	if series := r.find(&labels); series != nil {
		return series
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	series := r.find(&labels)
	switch {
	case series != nil:
	case !r.closed && r.pairs < pairsPerRoute && take(&r.metrics.pairRoom):
		r.pairs++
	default:
		labels.method, labels.status = otherMethod, min(max(labels.status/100, 1), 5)
		series = r.find(&labels)
	}
	if series == nil {
		series = &nginxSeries{nginxLabels: labels}
		r.series.Store(new(append(slices.Clip(r.all()), series)))
	}
	return series
}

// Close implements io.Closer.
func (r *nginxRoute) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.metrics.pairRoom.Add(r.pairs)
	r.metrics.routeRoom.Add(1)
	r.metrics.listed.Delete(r)
	return nil
}

func (s *nginxSeries) record(x *exchange.Exchange) {
	observe := func(which nginxHistogram, value int64) {
		s.histograms[which].observe(nginxHistograms[which].bounds, value)
	}
	observe(requestDuration, x.Took.Microseconds())
	observe(requestSize, x.RequestSize())
	sent := x.ResponseSize(x.SentHeader())
	observe(responseSize, sent)
	observe(bytesSent, sent)
	if !x.Forwarded.IsZero() {
		observe(responseDuration, (x.Took - x.Forwarded.Sub(x.Started)).Microseconds())
	}
	if x.Proxied {
		observe(connectDuration, x.Out.Connecting.Microseconds())
		observe(headerDuration, x.Waited.Microseconds())
	}
}
