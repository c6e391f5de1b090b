package tracing

import (
	"context"
	"encoding/json"
	"strings"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// OTLP encodes an export request. Several of them in a row are one request too.
func OTLP(spans ...Finished) []byte {
	list := make([]sdk.ReadOnlySpan, len(spans))
	for i, span := range spans {
		list[i] = span
	}
	var encoder otlpEncoder
	_ = otlptrace.NewUnstarted(&encoder).ExportSpans(context.Background(), list) // Only text that is not UTF-8 could fail.
	return encoder.encoded
}

// otlpEncoder is an otlptrace.Client that keeps the request. The library's own clients would link gRPC into every replica.
type otlpEncoder struct{ encoded []byte }

func (*otlpEncoder) Start(context.Context) error { return nil }
func (*otlpEncoder) Stop(context.Context) error  { return nil }

// UploadTraces uses TracesData, which has the export request's wire form.
func (e *otlpEncoder) UploadTraces(_ context.Context, spans []*tracepb.ResourceSpans) (err error) {
	e.encoded, err = proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	return err
}

type zipkinEndpoint struct {
	ServiceName string `json:"serviceName,omitempty"`
	IPv4        string `json:"ipv4,omitempty"`
	IPv6        string `json:"ipv6,omitempty"`
	Port        uint16 `json:"port,omitempty"`
}

type zipkinSpan struct {
	TraceID   string            `json:"traceId"`
	ID        string            `json:"id"`
	ParentID  string            `json:"parentId,omitempty"`
	Name      string            `json:"name"`
	Kind      string            `json:"kind"`
	Timestamp int64             `json:"timestamp"`
	Duration  int64             `json:"duration"`
	Local     zipkinEndpoint    `json:"localEndpoint"`
	Remote    zipkinEndpoint    `json:"remoteEndpoint,omitzero"`
	Tags      map[string]string `json:"tags,omitempty"`
}

// Zipkin encodes one element of the list that Zipkin's v2 API takes, as Kong does. remote, the other end's service, may be empty.
func Zipkin(local, remote string, span Finished) []byte {
	encoded := zipkinSpan{
		TraceID:   ShortID(span.SpanContext().TraceID()),
		ID:        span.SpanContext().SpanID().String(),
		Name:      span.Name(),
		Kind:      strings.ToUpper(span.SpanKind().String()),
		Timestamp: span.start.UnixMicro(),
		Duration:  max(span.EndTime().Sub(span.start).Microseconds(), 1),
		Local:     zipkinEndpoint{ServiceName: local},
		Remote:    zipkinEndpoint{ServiceName: remote, Port: span.peer.Port()},
		Tags:      map[string]string{},
	}
	if span.Parent().HasSpanID() {
		encoded.ParentID = span.Parent().SpanID().String()
	}
	if address := span.peer.Addr(); address.Is4() {
		encoded.Remote.IPv4 = address.String()
	} else if address.Is6() {
		encoded.Remote.IPv6 = address.String()
	}
	for _, a := range span.Attributes() {
		encoded.Tags[string(a.Key)] = a.Value.String()
	}
	if span.Status().Code == codes.Error {
		encoded.Tags["error"] = "true"
	}
	text, _ := json.Marshal(encoded) // Plain data.
	return text
}
