package telemetry

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/tracing"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// kongTraceStep calls record for each sampled request, and sends the entries that it returns.
func kongTraceStep(t *filterspec.Trace, site *steps.Site, tracer *tracing.Tracer, record func(*exchange.Exchange, tracing.Spans) [][]byte) (step pipeline.Step, err error) {
	var out outbox
	if t.To != nil {
		out, err = openOutbox(*t.To, site)
	}
	return pipeline.Func(func(x *exchange.Exchange) exchange.Result {
		caller, format := tracing.KongExtract(&t.Propagation, x.Header)
		spans := tracer.Start(caller.Settle(t.IDSize, t.Rate))
		tracing.KongInject(&t.Propagation, x.Header, tracing.KongContextOf(spans), format)
		x.TraceFormat, x.TraceID = string(format), spans.TraceID()
		if t.IDHeader != "" {
			x.OnResponse(func(response *message.Response) { response.Header.Set(t.IDHeader, spans.TraceID()) })
		}
		if t.To != nil && spans.Sampled() {
			x.OnSent(func(x *exchange.Exchange) {
				for _, entry := range record(x, spans) {
					out.add(x, entry)
				}
			})
		}
		return exchange.Continue()
	}), err
}

var _ = steps.Define(func(spec *filterspec.OpenTelemetry, site *steps.Site) (pipeline.Step, error) {
	resource := withInstance(spec.Resource)
	resource["service.name"] = cmp.Or(resource["service.name"], "kong")
	tracer := tracing.NewTracer("kong-internal", resource, tracing.FollowCaller{})
	return kongTraceStep(&spec.Trace, site, tracer, func(x *exchange.Exchange, spans tracing.Spans) [][]byte {
		return [][]byte{tracing.OTLP(kongSpans(x, tracer, spans)...)}
	})
})

func kongSpans(x *exchange.Exchange, tracer *tracing.Tracer, spans tracing.Spans) []tracing.Finished {
	var route string
	if x.Route != nil {
		route = x.Route.Match.Path.Value
	}
	attributes := tracing.Texts(
		"http.method", x.Method,
		"http.url", x.Scheme+"://"+x.Host+x.RawPath,
		"http.host", x.Host,
		"http.scheme", x.Scheme,
		"http.route", route,
		"http.flavor", strings.TrimPrefix(x.Proto, "HTTP/"),
		"http.client_ip", x.ClientText,
		"net.peer.ip", x.Conn.PeerText,
		"kong.request.id", x.RequestID,
	)
	served := tracer.Finish(spans.Served, servedOutcome(x, "kong", append(attributes, attribute.Int("http.status_code", x.Status))))
	if x.Forwarded.IsZero() {
		return []tracing.Finished{served}
	}
	call := callOutcome(x, "kong.balancer")
	host, _, _ := net.SplitHostPort(x.Endpoint)
	call.Attributes = append(tracing.Texts("net.peer.ip", host, "net.peer.name", steps.ServiceHost(x)), attribute.Int("net.peer.port", int(call.Peer.Port())))
	return []tracing.Finished{served, tracer.Finish(spans.Call, call)}
}

var _ = steps.Define(func(spec *filterspec.Zipkin, site *steps.Site) (pipeline.Step, error) {
	z := &zipkin{spec, tracing.NewTracer("kong", nil, tracing.FollowCaller{})}
	return kongTraceStep(&spec.Trace, site, z.tracer, z.record)
})

type zipkin struct {
	*filterspec.Zipkin
	tracer *tracing.Tracer
}

// maxCallersTags leaves room for the proxy's own within the SDK's limit.
const maxCallersTags = 64

// tags puts the caller's first, since later ones win.
func (z *zipkin) tags(x *exchange.Exchange) (tags []attribute.KeyValue) {
	for pair := range strings.FieldsFuncSeq(x.Header.Joined(z.TagsHeader), func(r rune) bool { return r == ';' || r == ',' }) {
		key, value, _ := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		isReserved := key == "kong.consumer" || key == "kong.credential" || strings.HasPrefix(key, "signalbox.")
		if !isReserved && len(tags) < maxCallersTags {
			tags = append(tags, tracing.Texts(key, strings.TrimSpace(value))...)
		}
	}
	for _, tag := range z.Tags {
		tags = append(tags, tracing.Texts(tag.Key, tag.Text)...)
	}
	if z.Credential && x.Credential != nil {
		tags = append(tags, tracing.Texts("kong.credential", x.Credential.ID)...)
	}
	return append(tags, tracing.Texts(
		"lc", "kong",
		"http.method", x.Method,
		"http.host", x.Host,
		"http.path", x.RawPath,
		"http.protocol", x.Proto,
		"http.status_code", strconv.Itoa(x.Status),
		"kong.consumer", x.ConsumerID,
		"kong.node.id", steps.ProcessID(),
	)...)
}

func (z *zipkin) record(x *exchange.Exchange, spans tracing.Spans) [][]byte {
	name := x.Method
	if z.PathInName {
		name += " " + x.RawPath
	}
	served := servedOutcome(x, name, z.tags(x))
	entries := [][]byte{tracing.Zipkin(z.LocalService, "", z.tracer.Finish(spans.Served, served))}

	whole := tracing.Outcome{Name: name + " (proxy)", Start: x.Started, End: served.End}
	if route := steps.RouteName(x); route != "" {
		whole.Attributes = tracing.Texts("kong.route", routing.KongID("routes", route), "kong.route_name", route)
	}
	service := steps.ServiceName(x)
	if service != "" {
		whole.Attributes = append(whole.Attributes, tracing.Texts("kong.service", routing.KongID("services", service), "kong.service_name", service)...)
	}
	remote := cmp.Or(service, z.RemoteService)
	if !x.Forwarded.IsZero() {
		try := callOutcome(x, name+" (balancer try 1)")
		try.Attributes = append(tracing.Texts("kong.balancer.try", "1"), whole.Attributes...)
		whole.Peer = try.Peer
		entries = append(entries, tracing.Zipkin(z.LocalService, remote, z.tracer.Finish(z.tracer.StartCall(spans.Served), try)))
	}
	return append(entries, tracing.Zipkin(z.LocalService, remote, z.tracer.Finish(spans.Call, whole)))
}
