package telemetry

import (
	"cmp"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/tracing"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// traceStep calls record for each sampled request, with the contexts of its own span and of its call to the backend.
func traceStep(t *filterspec.Trace, site *steps.Site, record func(x *exchange.Exchange, out outbox, served, call tracing.Context)) (pipeline.Step, error) {
	var (
		out outbox
		err error
	)
	if t.To != nil {
		out, err = openOutbox(*t.To, site)
	}
	return pipeline.Func(func(x *exchange.Exchange) exchange.Result {
		caller, format := tracing.Extract(&t.Propagation, x.Header)
		served := caller.Continue(t.IDSize, t.Rate)
		call := served.Child()
		tracing.Inject(&t.Propagation, x.Header, call, format)
		if x.TraceFormat, x.TraceID = string(format), served.Trace.String(); t.IDHeader != "" {
			x.OnResponse(func(response *message.Response) { response.Header.Set(t.IDHeader, served.Trace.String()) })
		}
		if t.To != nil && served.Sampling == tracing.Sampled {
			x.OnSent(func(x *exchange.Exchange) { record(x, out, served, call) })
		}
		return exchange.Continue()
	}), err
}

// texts takes keys and values in turn, and leaves out the empty values.
func texts(pairs ...string) (list []filterspec.SpanAttribute) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			list = append(list, filterspec.SpanAttribute{Key: pair[0], Text: pair[1]})
		}
	}
	return list
}

func servedSpan(x *exchange.Exchange, c tracing.Context, name string, attributes []filterspec.SpanAttribute) tracing.Span {
	return tracing.Span{
		Context: c, Name: name, Start: x.Started, End: time.Now(), Peer: netip.AddrPortFrom(x.Client, 0), Failed: x.Status >= http.StatusInternalServerError,
		Attributes: append(attributes, filterspec.SpanAttribute{Key: "http.status_code", Number: int64(x.Status)}),
	}
}

func backendSpan(x *exchange.Exchange, c tracing.Context, name string) tracing.Span {
	peer, _ := netip.ParseAddrPort(x.Endpoint) // A name leaves it unknown.
	return tracing.Span{Context: c, Name: name, Client: true, Start: x.Forwarded, End: x.Forwarded.Add(x.Waited), Peer: peer, Failed: !x.Proxied}
}

var _ = steps.Define(func(spec *filterspec.OpenTelemetry, site *steps.Site) (pipeline.Step, error) {
	named := map[string]string{"service.name": "kong", "service.instance.id": steps.ProcessID()}
	maps.Copy(named, spec.Resource)
	var resource []filterspec.SpanAttribute
	for _, key := range slices.Sorted(maps.Keys(named)) {
		resource = append(resource, texts(key, named[key])...)
	}
	return traceStep(&spec.Trace, site, func(x *exchange.Exchange, out outbox, served, call tracing.Context) {
		var route string
		if x.Route != nil {
			route = x.Route.Match.Path.Value
		}
		spans := []tracing.Span{servedSpan(x, served, "kong", texts(
			"http.method", x.Method, "http.url", x.Scheme+"://"+x.Host+x.RawPath, "http.host", x.Host, "http.scheme", x.Scheme, "http.route", route,
			"http.flavor", strings.TrimPrefix(x.Proto, "HTTP/"), "http.client_ip", x.ClientText, "net.peer.ip", x.Conn.PeerText, "kong.request.id", x.RequestID,
		))}
		if !x.Forwarded.IsZero() {
			span := backendSpan(x, call, "kong.balancer")
			host, _, _ := net.SplitHostPort(x.Endpoint)
			span.Attributes = append(texts("net.peer.ip", host, "net.peer.name", steps.ServiceHost(x)), filterspec.SpanAttribute{Key: "net.peer.port", Number: int64(span.Peer.Port())})
			spans = append(spans, span)
		}
		out.add(x, tracing.OTLP(resource, "kong-internal", spans...))
	})
})

var _ = steps.Define(func(spec *filterspec.Zipkin, site *steps.Site) (pipeline.Step, error) {
	return traceStep(&spec.Trace, site, func(x *exchange.Exchange, out outbox, served, call tracing.Context) {
		recordZipkin(spec, x, out, served, call)
	})
})

func recordZipkin(z *filterspec.Zipkin, x *exchange.Exchange, out outbox, served, call tracing.Context) {
	name := x.Method
	if z.PathInName {
		name += " " + x.RawPath
	}
	// Later tags win, so a caller cannot replace the proxy's own.
	var tags []filterspec.SpanAttribute
	for pair := range strings.FieldsFuncSeq(strings.Join(x.Header.Values(z.TagsHeader), ";"), func(r rune) bool { return r == ';' || r == ',' }) {
		key, value, _ := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); key != "kong.consumer" && key != "kong.credential" {
			tags = append(tags, texts(key, strings.TrimSpace(value))...)
		}
	}
	tags = slices.Concat(tags, z.Tags, texts(
		"lc", "kong", "http.method", x.Method, "http.host", x.Host, "http.path", x.RawPath, "http.protocol", x.Proto, "kong.consumer", x.ConsumerID, "kong.node.id", steps.ProcessID(),
	))
	if z.Credential && x.Credential != nil {
		tags = append(tags, texts("kong.credential", x.Credential.ID)...)
	}
	request := servedSpan(x, served, name, tags)
	out.add(x, tracing.Zipkin(z.LocalService, "", request))

	proxy := tracing.Span{Context: call, Name: name + " (proxy)", Client: true, Start: x.Started, End: request.End}
	if route := steps.RouteName(x); route != "" {
		proxy.Attributes = texts("kong.route", routing.KongID("routes", route), "kong.route_name", route)
	}
	service := steps.ServiceName(x)
	if service != "" {
		proxy.Attributes = append(proxy.Attributes, texts("kong.service", routing.KongID("services", service), "kong.service_name", service)...)
	}
	remote := cmp.Or(service, z.RemoteService)
	if !x.Forwarded.IsZero() {
		try := backendSpan(x, served.Child(), name+" (balancer try 1)")
		try.Attributes, proxy.Peer = append(texts("kong.balancer.try", "1"), proxy.Attributes...), try.Peer
		out.add(x, tracing.Zipkin(z.LocalService, remote, try))
	}
	out.add(x, tracing.Zipkin(z.LocalService, remote, proxy))
}
