package tracing

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/trace"
)

// sampling is whether a trace is recorded.
type sampling uint8

const (
	undecided sampling = iota
	dropped
	sampled
)

// KongContext is a place in a trace, as Kong's plugins pass it on. Unlike in OpenTelemetry,
// a caller may leave the decision open, or send one without any ID, and some formats name a span's parent.
type KongContext struct {
	trace        trace.TraceID
	span, parent trace.SpanID
	sampling     sampling
}

// Settle returns the caller's context for a [Tracer] with the sampler [FollowCaller].
// It starts a trace, with an ID of that size, and decides at that rate, where the caller has not.
func (c KongContext) Settle(idSize int, rate float64) trace.SpanContext {
	if !c.trace.IsValid() {
		c.span = trace.SpanID{}
		binary.BigEndian.PutUint64(c.trace[8:], max(rand.Uint64(), 1))
		if idSize == len(c.trace) {
			binary.BigEndian.PutUint64(c.trace[:8], rand.Uint64())
		}
	}
	if c.sampling == undecided && rand.Float64() < rate {
		c.sampling = sampled
	}
	return c.spanContext()
}

func (c KongContext) spanContext() trace.SpanContext {
	flags := trace.TraceFlags(0).WithSampled(c.sampling == sampled)
	return trace.NewSpanContext(trace.SpanContextConfig{TraceID: c.trace, SpanID: c.span, TraceFlags: flags, Remote: true})
}

// KongContextOf is what the backend is told.
func KongContextOf(spans Spans) KongContext {
	call := spans.Call.SpanContext()
	c := KongContext{trace: call.TraceID(), span: call.SpanID(), parent: spans.Served.SpanContext().SpanID(), sampling: dropped}
	if call.IsSampled() {
		c.sampling = sampled
	}
	return c
}

// ShortID has 16 hex digits for an ID of 64 bits, and otherwise 32.
func ShortID(id trace.TraceID) string { return strings.TrimPrefix(id.String(), "0000000000000000") }

func decimal(id []byte) string { return strconv.FormatUint(binary.BigEndian.Uint64(id), 10) }
