package plugin

import (
	"cmp"
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(termination, routing.PluginKind{Name: "request-termination", Priority: 2, Guard: true})

var terminationMessages = map[int]string{
	http.StatusUnauthorized: "Unauthorized", http.StatusNotFound: "Not found", http.StatusMethodNotAllowed: "Method not allowed",
	http.StatusInternalServerError: "An unexpected error occurred", http.StatusBadGateway: "Bad Gateway", http.StatusServiceUnavailable: "Service unavailable",
}

func termination(s *settings) routing.Filter {
	f := &filterspec.Termination{
		Status: s.status("status_code", http.StatusServiceUnavailable), Message: s.text("message", ""), Body: s.text("body", ""),
		ContentType: routing.HeaderText(s.text("content_type", "")), Trigger: s.text("trigger", ""), Echo: s.flag("echo", false),
	}
	switch {
	case f.Message != "" && f.Body+f.ContentType != "":
		s.fault("message", "cannot be used with content_type or body")
	case f.ContentType != "" && f.Body == "":
		s.fault("content_type", "needs a body")
	case f.Echo && f.Body != "":
		s.fault("echo", "cannot be used with content_type or body")
	}
	f.Message = cmp.Or(f.Message, terminationMessages[f.Status])
	return f
}
