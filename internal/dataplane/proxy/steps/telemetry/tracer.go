package telemetry

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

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
	tracer := tracing.NewTracer("signalbox", withInstance(t.Resource), tracing.SamplerOf(t.Sampler))
	propagator := tracing.NewPropagator(t.Formats)
	return func(x *exchange.Exchange) exchange.Result {
		if x.Redirects > 0 && x.TraceID != "" {
			return exchange.Continue() // An internal redirect is part of the same request.
		}
		var caller trace.SpanContext
		if !spec.IgnoreCaller {
			caller = propagator.Extract(x.Header)
		}
		spans := tracer.Start(caller)
		propagator.Inject(x.Header, spans)
		if x.Prepared != nil {
			propagator.Inject(x.Prepared, spans)
		}
		x.TraceFormat, x.TraceID = string(filterspec.FormatW3C), spans.TraceID()
		if spans.Sampled() {
			x.OnSent(func(x *exchange.Exchange) {
				out.add(x, tracing.OTLP(standardSpans(x, tracer, spans, spec.Operation)...))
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
func standardSpans(x *exchange.Exchange, tracer *tracing.Tracer, spans tracing.Spans, operation routing.Template) []tracing.Finished {
	name, method := x.Method, tracing.Texts("http.request.method", x.Method)
	if !slices.Contains(standardMethods, x.Method) {
		name, method = "HTTP", tracing.Texts("http.request.method", "_OTHER", "http.request.method_original", clipped(x.Method))
	}
	var route string
	if x.Route != nil {
		route = cmp.Or(x.Route.Match.Path.Value, "/")
	}
	served := servedOutcome(x, strings.TrimSpace(name+" "+route), slices.Concat(method, serverAttributes(clipped(x.Host), x.Port), tracing.Texts(
		"url.scheme", x.Scheme,
		"url.path", clipped(x.RawPath),
		"http.route", route,
		"network.protocol.version", protocolVersion(x),
		"client.address", x.ClientText,
		"network.peer.address", x.Conn.PeerText,
		"user_agent.original", clipped(x.Header.Get("User-Agent")),
		"signalbox.object", x.ObjectName(),
	)))
	served.Attributes = append(served.Attributes, attribute.Int("http.response.status_code", x.Status))
	if served.Failed {
		served.Attributes = append(served.Attributes, attribute.String("error.type", strconv.Itoa(x.Status)))
	}
	if operation != nil {
		x.Details = x
		served.Name = cmp.Or(clipped(operation.Raw(&x.Values)), served.Name)
	}
	finished := []tracing.Finished{tracer.Finish(spans.Served, served)}
	if x.Forwarded.IsZero() {
		return finished
	}
	call := standardCall(x, name)
	call.Attributes = append(call.Attributes, method...)
	return append(finished, tracer.Finish(spans.Call, call))
}

func standardCall(x *exchange.Exchange, name string) tracing.Outcome {
	call, scheme := callOutcome(x, name), "http://"
	if x.Backend != nil && x.Backend.TLS != nil {
		scheme = "https://"
	}
	host, port, _ := net.SplitHostPort(x.Endpoint)
	call.Attributes = append(serverAttributes(host, port), tracing.Texts(
		"url.full", clipped(scheme+x.Endpoint+x.Out.Path),
		"signalbox.service", x.ServiceName(),
		"k8s.pod.name", x.Pod,
	)...)
	if x.Tries > 1 {
		call.Attributes = append(call.Attributes, attribute.Int("http.request.resend_count", x.Tries-1))
	}
	errorType := x.Cause.String()
	if x.BackendStatus != 0 {
		call.Attributes = append(call.Attributes, attribute.Int("http.response.status_code", x.BackendStatus))
		errorType = strconv.Itoa(x.BackendStatus)
	}
	call.Failed = x.BackendStatus == 0 || x.BackendStatus >= http.StatusBadRequest
	if call.Failed {
		call.Attributes = append(call.Attributes, tracing.Texts("error.type", errorType)...)
	}
	return call
}

func serverAttributes(host, port string) []attribute.KeyValue {
	attributes := tracing.Texts("server.address", host)
	if number, err := strconv.Atoi(port); err == nil {
		attributes = append(attributes, attribute.Int("server.port", number))
	}
	return attributes
}

func protocolVersion(x *exchange.Exchange) string {
	if x.ProtoMajor > 1 {
		return strconv.Itoa(x.ProtoMajor)
	}
	return strings.TrimPrefix(x.Proto, "HTTP/")
}
