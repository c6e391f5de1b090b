package tracing

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"strconv"
	"strings"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// Span is a finished piece of work.
type Span struct {
	Context
	Name string
	// Client is true of a call that the proxy made, and false of one that it served.
	Client, Failed bool
	Start, End     time.Time
	// Peer is the other end, if it is known. Its port may be zero.
	Peer       netip.AddrPort
	Attributes []filterspec.SpanAttribute
}

// OTLPType is the Content-Type of [OTLP].
const OTLPType = "application/x-protobuf"

// OTLP encodes an export request. Several of them in a row are one request too.
func OTLP(resource []filterspec.SpanAttribute, scope string, spans ...Span) []byte {
	scoped := &tracepb.ScopeSpans{Scope: &commonpb.InstrumentationScope{Name: scope}}
	for i := range spans {
		s := &spans[i]
		encoded := &tracepb.Span{
			TraceId: s.Trace[:], SpanId: s.Span[:], Name: strings.ToValidUTF8(s.Name, "?"), Kind: tracepb.Span_SPAN_KIND_SERVER,
			StartTimeUnixNano: uint64(s.Start.UnixNano()), EndTimeUnixNano: uint64(s.End.UnixNano()), Attributes: keyValues(s.Attributes),
		}
		if s.Parent != (SpanID{}) {
			encoded.ParentSpanId = s.Parent[:]
		}
		if s.Client {
			encoded.Kind = tracepb.Span_SPAN_KIND_CLIENT
		}
		if s.Failed {
			encoded.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR}
		}
		scoped.Spans = append(scoped.Spans, encoded)
	}
	// TracesData has the export request's wire form, without linking its gRPC service. Only text that is not UTF-8 could fail.
	message, _ := proto.Marshal(&tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{
		{Resource: &resourcepb.Resource{Attributes: keyValues(resource)}, ScopeSpans: []*tracepb.ScopeSpans{scoped}},
	}})
	return message
}

func keyValues(attributes []filterspec.SpanAttribute) (list []*commonpb.KeyValue) {
	for _, a := range attributes {
		value := &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: a.Number}}
		if a.Text != "" {
			value.Value = &commonpb.AnyValue_StringValue{StringValue: strings.ToValidUTF8(a.Text, "?")}
		}
		list = append(list, &commonpb.KeyValue{Key: strings.ToValidUTF8(a.Key, "?"), Value: value})
	}
	return list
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

// Zipkin encodes one element of the list that Zipkin's v2 API takes. remote, the other end's service, may be empty.
func Zipkin(local, remote string, s Span) []byte {
	encoded := zipkinSpan{
		TraceID: s.Trace.String(), ID: s.Span.String(), Name: s.Name, Kind: "SERVER", Timestamp: s.Start.UnixMicro(), Duration: max(s.End.Sub(s.Start).Microseconds(), 1),
		Local: zipkinEndpoint{ServiceName: local}, Remote: zipkinEndpoint{ServiceName: remote, Port: s.Peer.Port()}, Tags: map[string]string{},
	}
	if s.Parent != (SpanID{}) {
		encoded.ParentID = s.Parent.String()
	}
	if s.Client {
		encoded.Kind = "CLIENT"
	}
	if address := s.Peer.Addr(); address.Is4() {
		encoded.Remote.IPv4 = address.String()
	} else if address.Is6() {
		encoded.Remote.IPv6 = address.String()
	}
	for _, a := range s.Attributes {
		encoded.Tags[a.Key] = cmp.Or(a.Text, strconv.FormatInt(a.Number, 10))
	}
	if s.Failed {
		encoded.Tags["error"] = "true"
	}
	text, _ := json.Marshal(encoded) // Plain data.
	return text
}
