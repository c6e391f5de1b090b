// Package tracing makes a request's spans with OpenTelemetry's SDK, passes its trace on in headers, and encodes spans for collectors.
// It knows no plugin and no exchange.
package tracing

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// Tracer starts and ends spans. It has no goroutine and no queue: its caller sends the spans, within the proxy's budgets.
type Tracer struct {
	tracer   trace.Tracer
	resource *resource.Resource
}

// NewTracer takes the name of the instrumentation scope, and the attributes of the resource.
func NewTracer(scope string, about map[string]string, sampler sdk.Sampler) *Tracer {
	var attributes []attribute.KeyValue
	for key, value := range about {
		attributes = append(attributes, Texts(key, value)...)
	}
	provider := sdk.NewTracerProvider(sdk.WithSampler(sampler))
	return &Tracer{tracer: provider.Tracer(scope), resource: resource.NewSchemaless(attributes...)}
}

// SamplerOf returns OpenTelemetry's sampler for the settings.
func SamplerOf(settings filterspec.Sampler) sdk.Sampler {
	byRatio := sdk.TraceIDRatioBased(settings.Ratio)
	if settings.ParentBased {
		return sdk.ParentBased(byRatio)
	}
	return byRatio
}

// FollowCaller samples as the caller's context says, even if that names no span.
type FollowCaller struct{}

// ShouldSample implements the SDK's Sampler.
func (FollowCaller) ShouldSample(p sdk.SamplingParameters) sdk.SamplingResult {
	if trace.SpanContextFromContext(p.ParentContext).IsSampled() {
		return sdk.SamplingResult{Decision: sdk.RecordAndSample}
	}
	return sdk.SamplingResult{Decision: sdk.Drop}
}

// Description implements the SDK's Sampler.
func (FollowCaller) Description() string { return "FollowCaller" }

// Spans are those of one request. Call begins with Served, since the backend's headers need its ID.
type Spans struct{ Served, Call trace.Span }

// Sampled reports whether the spans are to be finished and sent.
func (s Spans) Sampled() bool { return s.Served.IsRecording() }

// TraceID is that of both.
func (s Spans) TraceID() string { return ShortID(s.Served.SpanContext().TraceID()) }

// Start begins a request's spans under the caller's, which need not be valid.
func (t *Tracer) Start(caller trace.SpanContext) Spans {
	_, served := t.tracer.Start(trace.ContextWithRemoteSpanContext(context.Background(), caller), "", trace.WithSpanKind(trace.SpanKindServer))
	return Spans{Served: served, Call: t.StartCall(served)}
}

// StartCall begins a span for a call that the proxy makes.
func (t *Tracer) StartCall(served trace.Span) trace.Span {
	_, call := t.tracer.Start(trace.ContextWithSpan(context.Background(), served), "", trace.WithSpanKind(trace.SpanKindClient))
	return call
}

// Outcome is what is known of a span only when its request is over.
type Outcome struct {
	Name       string
	Start, End time.Time
	Failed     bool
	// Peer is the other end, if it is known. Its port may be zero.
	Peer       netip.AddrPort
	Attributes []attribute.KeyValue
}

// Finished is a span that has ended. It holds its request's text, so it is encoded at once.
type Finished struct {
	sdk.ReadOnlySpan
	start    time.Time
	peer     netip.AddrPort
	resource *resource.Resource
}

// StartTime is the Outcome's.
func (f Finished) StartTime() time.Time { return f.start }

// Resource is only the Tracer's. The SDK would add the process's variables, which a tenant's collector must not get.
func (f Finished) Resource() *resource.Resource { return f.resource }

// Finish ends a span that is sampled.
func (t *Tracer) Finish(span trace.Span, outcome Outcome) Finished {
	span.SetName(strings.ToValidUTF8(outcome.Name, "?"))
	span.SetAttributes(outcome.Attributes...)
	if outcome.Failed {
		span.SetStatus(codes.Error, "")
	}
	span.End(trace.WithTimestamp(outcome.End))
	recorded, _ := span.(sdk.ReadOnlySpan)
	return Finished{ReadOnlySpan: recorded, start: outcome.Start, peer: outcome.Peer, resource: t.resource}
}

// Texts takes keys and values in turn, and leaves out the empty values.
func Texts(pairs ...string) (attributes []attribute.KeyValue) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			attributes = append(attributes, attribute.String(strings.ToValidUTF8(pair[0], "?"), strings.ToValidUTF8(pair[1], "?")))
		}
	}
	return attributes
}
