package telemetry

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/export"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/tracing"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *steps.Tracer, site *steps.Site) (pipeline.Step, error) {
	step := tracerStep(spec, site, routing.TraceExport{}, &routing.Tracing{})
	return pipeline.Func(func(x *exchange.Exchange) exchange.Result {
		if x.Route != nil && x.Route.Policy.Tracing != nil {
			return exchange.Continue()
		}
		return step(x)
	}), nil
})

// RouteTracer returns nil for a route that is not traced, or has nowhere to send its spans.
func RouteTracer(s *steps.Site, spec *routing.Tracing) pipeline.Step {
	to := spec.Export
	switch {
	case spec.Mode == routing.TraceOff || to == nil && s.Tracer == nil:
		return nil
	case to == nil:
		return tracerStep(s.Tracer, s, routing.TraceExport{}, spec)
	}
	own := &steps.Tracer{
		Collector: export.OTLPCollector{URL: "http://" + to.Address, GRPC: true, Timeout: 10 * time.Second},
		Limits:    filterspec.QueueLimits{MaxEntries: to.QueueSize, BatchSize: to.BatchSize, BatchDelay: to.BatchDelay, RetryFor: 30 * time.Second},
		Resource:  map[string]string{"service.name": to.Service},
		Sampler:   filterspec.Sampler{Ratio: to.Ratio, ParentBased: to.ParentBased}, Formats: []filterspec.TraceFormat{filterspec.FormatW3C},
	}
	return tracerStep(own, s, *to, spec)
}

// tracerStep shares a queue with those of the same key, which is zero for the process's.
func tracerStep(t *steps.Tracer, site *steps.Site, key routing.TraceExport, spec *routing.Tracing) pipeline.Func {
	services, limits := site.Services, t.Limits
	limits.BatchSize, limits.FirstPause, limits.MaxPause = min(limits.BatchSize, limits.MaxEntries), time.Second, 10*time.Second
	out := outbox{steps.Share(site, key, func(ctx context.Context) (*export.Queue, error) {
		// An administrator's collector is often a sidecar, on loopback.
		return services.Queues.Start(ctx, "otlp", limits, export.NewOTLP(&t.Collector, services.Backends.Dialer().DialUnguarded)), nil
	})}
	named := map[string]string{"service.instance.id": steps.ProcessID()}
	maps.Copy(named, t.Resource)
	var resource []filterspec.SpanAttribute
	for _, key := range slices.Sorted(maps.Keys(named)) {
		resource = append(resource, texts(key, named[key])...)
	}
	propagation := filterspec.Propagation{Extract: t.Formats, Inject: t.Formats}

	return func(x *exchange.Exchange) exchange.Result {
		if x.Redirects > 0 && x.TraceID != "" {
			return exchange.Continue() // An internal redirect is part of the same request.
		}
		var caller tracing.Context
		if !spec.IgnoreCaller {
			caller, _ = tracing.Extract(&propagation, x.Header)
		}
		if caller.Trace == (tracing.TraceID{}) && len(t.Formats) > 0 {
			x.Header.Del("Tracestate") // It belongs to a trace that is not continued.
		}
		served := tracing.Sample(t.Sampler, caller)
		call := served.Child()
		tracing.Inject(&propagation, x.Header, call, "")
		if x.Prepared != nil {
			tracing.Inject(&propagation, x.Prepared, call, "")
		}
		if x.TraceFormat, x.TraceID = string(filterspec.FormatW3C), served.Trace.String(); served.Sampling == tracing.Sampled {
			x.OnSent(func(x *exchange.Exchange) {
				out.add(x, tracing.OTLP(resource, "signalbox", standardSpans(x, served, call, spec.Operation)...))
			})
		}
		return exchange.Continue()
	}
}

var standardMethods = []string{
	http.MethodGet, http.MethodPost, http.MethodHead, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions, http.MethodConnect, http.MethodTrace,
}

// maxAttribute keeps a client's long texts from crowding other requests' spans out of the queue.
const maxAttribute = 1024

func clipped(text string) string { return text[:min(len(text), maxAttribute)] }

// standardSpans follow the semantic conventions for HTTP. They leave out the query, which may hold a credential.
func standardSpans(x *exchange.Exchange, served, call tracing.Context, operation routing.Template) []tracing.Span {
	name, method := x.Method, texts("http.request.method", x.Method)
	if !slices.Contains(standardMethods, x.Method) {
		name, method = "HTTP", texts("http.request.method", "_OTHER", "http.request.method_original", clipped(x.Method))
	}
	var route, object string
	if x.Route != nil {
		route, object = cmp.Or(x.Route.Match.Path.Value, "/"), x.Owner.String()
	}
	status := []filterspec.SpanAttribute{{Key: "http.response.status_code", Number: int64(x.Status)}}
	server := tracing.Span{Context: served, Name: strings.TrimSpace(name + " " + route), Start: x.Started, End: time.Now(), Failed: x.Status >= http.StatusInternalServerError}
	server.Attributes = slices.Concat(method, status, serverAttributes(clipped(x.Host), x.Port), texts(
		"url.scheme", x.Scheme, "url.path", clipped(x.RawPath), "http.route", route, "network.protocol.version", protocolVersion(x),
		"client.address", x.ClientText, "network.peer.address", x.Conn.PeerText,
		"user_agent.original", clipped(x.Header.Get("User-Agent")), "signalbox.object", object))
	if server.Failed {
		server.Attributes = append(server.Attributes, texts("error.type", strconv.Itoa(x.Status))...)
	}
	if operation != nil {
		x.Details = x
		server.Name = cmp.Or(clipped(operation.Raw(&x.Values)), server.Name)
	}
	if x.Forwarded.IsZero() {
		return []tracing.Span{server}
	}

	client, scheme := backendSpan(x, call, name), "http://"
	if x.Backend != nil && x.Backend.TLS != nil {
		scheme = "https://"
	}
	host, port, _ := net.SplitHostPort(x.Endpoint)
	client.Attributes = slices.Concat(method, serverAttributes(host, port), texts("url.full", clipped(scheme+x.Endpoint+x.Out.Path)))
	if x.Proxied {
		client.Attributes = append(client.Attributes, status...)
	}
	if client.Failed = !x.Proxied || x.Status >= http.StatusBadRequest; client.Failed {
		client.Attributes = append(client.Attributes, texts("error.type", strconv.Itoa(x.Status))...)
	}
	return []tracing.Span{server, client}
}

func serverAttributes(host, port string) []filterspec.SpanAttribute {
	attributes := texts("server.address", host)
	if number, err := strconv.ParseInt(port, 10, 32); err == nil {
		attributes = append(attributes, filterspec.SpanAttribute{Key: "server.port", Number: number})
	}
	return attributes
}

func protocolVersion(x *exchange.Exchange) string {
	if x.ProtoMajor > 1 {
		return strconv.Itoa(x.ProtoMajor)
	}
	return strings.TrimPrefix(x.Proto, "HTTP/")
}
