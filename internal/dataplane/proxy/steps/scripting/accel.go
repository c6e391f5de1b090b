package scripting

import (
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/forwarded"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// FromNginxBackend does to a backend's response what nginx does before any filter: it follows X-Accel-Redirect, and hides its own headers.
func FromNginxBackend(x *exchange.Exchange, response *message.Response) exchange.Result {
	header := response.Header
	if target := header.Get("X-Accel-Redirect"); target != "" {
		return followAccelRedirect(x, target, header)
	}
	if !forwarded.SettingsOf(x).ServerHeader {
		header.Del("Server")
	}
	header.DelClass(message.Accel)
	return exchange.Continue()
}

func followAccelRedirect(x *exchange.Exchange, target string, from *message.Header) exchange.Result {
	next, ok := redirectInternally(x, target)
	if !ok {
		return exchange.Answer(answer.Error(x, http.StatusNotFound))
	}
	// By these an application describes the file that it names.
	next.Header = message.NewHeader()
	for _, name := range []string{"Content-Type", "Content-Disposition", "Set-Cookie", "Cache-Control", "Expires", "Accept-Ranges"} {
		next.Header.SetValues(name, from.Values(name))
	}
	return exchange.RouteAgain(next)
}
