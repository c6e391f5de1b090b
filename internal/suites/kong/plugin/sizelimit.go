package plugin

import (
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(sizeLimit, routing.PluginKind{Name: "request-size-limiting", Priority: 951, Guard: true})

func sizeLimit(s *settings) routing.Filter {
	shift := map[string]int{"megabytes": 20, "kilobytes": 10, "bytes": 0}[s.oneOf("size_unit", "megabytes", "kilobytes", "bytes")]
	f := &filterspec.BodyLimit{
		Bytes: s.number("allowed_payload_size", 128, 0, 1<<40) << shift, BeforeBackend: true, FailExpectation: true, Message: routing.Text("Request size limit exceeded"),
	}
	if s.flag("require_content_length", false) {
		f.LengthRequired = routing.Text("A valid Content-Length header is required")
	}
	return f
}
