package filterspec

// TraceFormat is a convention for a trace's headers.
type TraceFormat string

// The formats.
const (
	FormatW3C      TraceFormat = "w3c"
	FormatB3       TraceFormat = "b3"
	FormatB3Single TraceFormat = "b3-single"
	FormatJaeger   TraceFormat = "jaeger"
	FormatOT       TraceFormat = "ot"
	FormatDatadog  TraceFormat = "datadog"
	FormatAWS      TraceFormat = "aws"
	FormatGCP      TraceFormat = "gcp"
	FormatInstana  TraceFormat = "instana"
	// PreserveFormat stands for the format that a request came with.
	PreserveFormat TraceFormat = "preserve"
)

// TraceFormats are all real ones, in the order in which Kong looks for them.
var TraceFormats = []TraceFormat{FormatB3Single, FormatB3, FormatW3C, FormatJaeger, FormatOT, FormatDatadog, FormatAWS, FormatGCP, FormatInstana}

// Propagation is how a trace passes through the proxy.
type Propagation struct {
	// The first of Extract that a request has counts. Then the headers in Clear are removed, and all of Inject are set.
	Extract, Inject []TraceFormat
	Clear           []string
	// Default is what Preserve means for a request without a trace.
	Default TraceFormat
}

// Sampler decides as OpenTelemetry's samplers do.
type Sampler struct {
	Ratio float64
	// ParentBased follows a caller who has decided.
	ParentBased bool
}

// SpanAttribute is a tag that every span gets.
type SpanAttribute struct{ Key, Text string }

// Trace is what Kong's two tracing plugins have in common.
type Trace struct {
	// To is nil if traces are only passed on.
	To          *Collector
	Propagation Propagation
	// Rate is the share of traces that is recorded, where the caller has not decided.
	Rate float64
	// IDSize is the bytes of a new trace's ID, and IDHeader a response header for it, or empty.
	IDSize   int
	IDHeader string
}

// OpenTelemetry sends spans over OTLP, under the names of Kong's.
type OpenTelemetry struct {
	Trace
	Resource map[string]string
}

// FilterName implements [routing.Filter].
func (*OpenTelemetry) FilterName() string { return "opentelemetry" }

// Zipkin sends spans to Zipkin, under the names of Kong's.
type Zipkin struct {
	Trace
	// RemoteService names the backend where the route has none.
	LocalService, RemoteService string
	Tags                        []SpanAttribute
	// TagsHeader lets a caller add tags, as "a=1; b=2".
	TagsHeader             string
	PathInName, Credential bool
}

// FilterName implements [routing.Filter].
func (*Zipkin) FilterName() string { return "zipkin" }
