package scripting

import (
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/forwarded"
)

// FromNginxBackend does to a backend's response what nginx does before any filter: it follows X-Accel-Redirect, and hides its own headers.
func FromNginxBackend(x *exchange.Exchange, response *http.Response) exchange.Result {
	header := response.Header
	if target := exchange.First(header, "X-Accel-Redirect"); target != "" {
		return followAccelRedirect(x, target, header)
	}
	if !forwarded.SettingsOf(x).ServerHeader {
		delete(header, "Server")
	}
	for name := range header {
		switch name {
		case "X-Pad", "X-Accel-Expires", "X-Accel-Limit-Rate", "X-Accel-Buffering", "X-Accel-Charset":
			delete(header, name)
		}
	}
	return exchange.Continue()
}

func followAccelRedirect(x *exchange.Exchange, target string, from http.Header) exchange.Result {
	next, ok := redirectInternally(x, target)
	if !ok {
		return exchange.Answer(answer.Error(x, http.StatusNotFound))
	}
	// By these an application describes the file that it names.
	next.Header = http.Header{}
	for _, name := range []string{"Content-Type", "Content-Disposition", "Set-Cookie", "Cache-Control", "Expires", "Accept-Ranges"} {
		steps.SetValues(next.Header, name, from[name])
	}
	return exchange.RouteAgain(next)
}
