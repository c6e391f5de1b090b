package plugin

import (
	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(correlationID, routing.PluginKind{Name: "correlation-id", Priority: 100001})

func correlationID(s *settings) routing.Filter {
	forms := map[string]filterspec.IDForm{"uuid#counter": filterspec.UUIDAndCounter, "uuid": filterspec.UUID, "tracker": filterspec.Tracker}
	f := &filterspec.CorrelationID{
		Header: s.text("header_name", "Kong-Request-ID"), Form: forms[s.oneOf("generator", "uuid#counter", "uuid", "tracker")], Echo: s.flag("echo_downstream", false),
	}
	if !httpguts.ValidHeaderFieldName(f.Header) || routing.IsFraming(f.Header) {
		s.fault("header_name", "must be a header's name")
	}
	return f
}
