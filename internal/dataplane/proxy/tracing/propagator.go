package tracing

import (
	"context"

	"go.opentelemetry.io/contrib/propagators/b3"
	"go.opentelemetry.io/contrib/propagators/jaeger"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// Propagator reads and writes a trace's headers with OpenTelemetry's propagators.
type Propagator struct {
	standard propagation.TextMapPropagator
	// others are the formats whose propagators OpenTelemetry no longer keeps. They are read as Kong's plugins read them.
	others filterspec.Propagation
}

// NewPropagator takes the formats to read and to write.
func NewPropagator(formats []filterspec.TraceFormat) *Propagator {
	p := &Propagator{}
	var standard []propagation.TextMapPropagator
	for _, format := range formats {
		switch format {
		case filterspec.FormatW3C:
			standard = append(standard, propagation.TraceContext{})
		case filterspec.FormatB3:
			standard = append(standard, b3.New(b3.WithInjectEncoding(b3.B3MultipleHeader)))
		case filterspec.FormatB3Single:
			standard = append(standard, b3.New(b3.WithInjectEncoding(b3.B3SingleHeader)))
		case filterspec.FormatJaeger:
			standard = append(standard, jaeger.Jaeger{})
		default:
			p.others.Extract = append(p.others.Extract, format)
		}
	}
	p.standard, p.others.Inject = propagation.NewCompositeTextMapPropagator(standard...), p.others.Extract
	return p
}

// Extract returns the caller's context, which is not valid if it has sent none.
func (p *Propagator) Extract(header *message.Header) trace.SpanContext {
	caller := trace.SpanContextFromContext(p.standard.Extract(context.Background(), carrier{header}))
	if caller.IsValid() {
		return caller
	}
	other, _ := KongExtract(&p.others, header)
	return other.spanContext()
}

// Inject tells the backend its place in the trace, and removes what is left of the caller's.
func (p *Propagator) Inject(header *message.Header, spans Spans) {
	for _, name := range p.standard.Fields() {
		header.Del(name)
	}
	p.standard.Inject(trace.ContextWithSpan(context.Background(), spans.Call), carrier{header})
	KongInject(&p.others, header, KongContextOf(spans), "")
}

// carrier is a header as a propagation.TextMapCarrier.
type carrier struct{ *message.Header }

func (c carrier) Keys() (names []string) {
	for _, f := range c.Fields() {
		names = append(names, f.Name)
	}
	return names
}
