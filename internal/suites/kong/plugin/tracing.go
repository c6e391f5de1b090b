package plugin

import (
	"net/http"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var (
	_ = define(zipkin, routing.PluginKind{Name: "zipkin", Priority: 100_000, Always: true})
	_ = define(openTelemetry, routing.PluginKind{Name: "opentelemetry", Priority: 14, Always: true})
)

func openTelemetry(s *settings) routing.Filter {
	s.inherit("traces_endpoint", s, "endpoint")
	f := &filterspec.OpenTelemetry{
		Trace:    trace(s, filterspec.FormatW3C, s.fraction("sampling_rate", 0.01, 0, 1), 16),
		Resource: read[map[string]string](s, "resource_attributes", nil, "an object of strings"),
	}
	to := httpCollector(s, "opentelemetry", "traces_endpoint", s.referable("traces_endpoint", "", anyURL), "application/x-protobuf", collectorHeaders(s))
	to.Limits, to.Timeout, f.To = queue(s, 200, "batch_span_count", "batch_flush_delay"), exportTimeout(s, 1000), &to
	if s.has("logs_endpoint") {
		s.warn("logs_endpoint", "gets nothing, since it is for Kong's own error log")
	}
	return f
}

func zipkin(s *settings) routing.Filter {
	size := s.number("traceid_byte_count", 16, 8, 16)
	if size != 8 && size != 16 {
		s.fault("traceid_byte_count", "must be 8 or 16")
	}
	f := &filterspec.Zipkin{
		Trace:        trace(s, filterspec.TraceFormat(s.optionalOf("default_header_type", string(filterspec.FormatB3), formatNames()...)), s.fraction("sample_ratio", 0.001, 0, 1), int(size)),
		LocalService: s.text("local_service_name", "kong"), RemoteService: s.text("default_service_name", ""), TagsHeader: s.headerName("tags_header", "Zipkin-Tags"),
		PathInName: s.oneOf("http_span_name", "method", "method_path") == "method_path", Credential: s.flag("include_credential", true),
	}
	s.oneOf("phase_duration_flavor", "annotations", "tags")
	for _, tag := range s.objects("static_tags") {
		f.Tags = append(f.Tags, filterspec.SpanAttribute{Key: tag.required("name", tag.text("name", "")), Text: tag.required("value", tag.text("value", ""))})
	}
	// Kong's default, a call to the collector for each span, cannot keep up with a busy route.
	limits := queue(s, 200, "", "")
	timeout := exportTimeout(s, 2000)
	if s.has("http_endpoint") {
		to := httpCollector(s, "zipkin", "http_endpoint", s.text("http_endpoint", ""), "application/json", http.Header{})
		to.Limits, to.Timeout, to.Framing, f.To = limits, timeout, filterspec.JSONArray, &to
	}
	return f
}

func exportTimeout(s *settings, connect float64) time.Duration {
	return s.timeout("connect_timeout", connect) + s.timeout("send_timeout", 5000) + s.timeout("read_timeout", 5000)
}

func formatNames(more ...string) []string {
	for _, format := range filterspec.TraceFormats {
		more = append(more, string(format))
	}
	return more
}

func trace(outer *settings, standard filterspec.TraceFormat, rate float64, idSize int) filterspec.Trace {
	s := outer.object("propagation")
	p := filterspec.Propagation{Clear: s.headerNames("clear"), Default: filterspec.TraceFormat(s.optionalOf("default_format", string(standard), formatNames()...))}
	for _, name := range s.listOf("extract", formatNames()) {
		if filterspec.TraceFormat(name) == filterspec.FormatB3 {
			p.Extract = append(p.Extract, filterspec.FormatB3Single)
		}
		p.Extract = append(p.Extract, filterspec.TraceFormat(name))
	}
	for _, name := range s.listOf("inject", formatNames(string(filterspec.PreserveFormat))) {
		p.Inject = append(p.Inject, filterspec.TraceFormat(name))
	}
	// The older header_type counts unless the newer lists are given.
	switch older := filterspec.TraceFormat(outer.oneOf("header_type", formatNames(string(filterspec.PreserveFormat), "ignore")...)); {
	case s.has("extract") || s.has("inject") || s.has("clear"):
	case older == "ignore":
		p.Inject = []filterspec.TraceFormat{p.Default}
	case older == filterspec.PreserveFormat:
		p.Extract = filterspec.TraceFormats
		p.Inject = []filterspec.TraceFormat{older}
	default:
		p.Extract = filterspec.TraceFormats
		p.Inject = []filterspec.TraceFormat{filterspec.PreserveFormat, older}
		p.Default = older
	}
	return filterspec.Trace{Propagation: p, Rate: rate, IDSize: idSize, IDHeader: outer.headerName("http_response_header_for_traceid", "")}
}
