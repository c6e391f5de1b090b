package match

import (
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/forwarded"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/scripting"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// conventions are the steps that a dialect stands for. They are chosen here, once for each route, so that no stage asks for a dialect.
type conventions struct {
	style *exchange.Style
	// forwarded changes the standard forwarded headers. It may be nil.
	forwarded func(*exchange.Exchange)
	// fromBackend sees a backend's response before any step does. It may be nil.
	fromBackend func(*exchange.Exchange, *message.Response) exchange.Result
}

var dialects = [...]conventions{
	routing.Standard: {style: answer.PlainStyle},
	routing.Nginx:    {style: answer.NginxStyle, forwarded: forwarded.AsNginx, fromBackend: scripting.FromNginxBackend},
	routing.Kong:     {style: answer.KongStyle, forwarded: forwarded.AsKong},
}

// UnmatchedStyle words the errors of requests that reach no route.
func (r *Router) UnmatchedStyle() *exchange.Style { return r.unmatched.style }
