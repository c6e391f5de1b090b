package match

import (
	"net/http"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// maxInternalRedirects is nginx's.
const maxInternalRedirects = 10

// serveAndRedirect routes the request anew for as long as a script, an error page or the backend asks for it. Each route's guards apply.
func (r *Router) serveAndRedirect(x *exchange.Exchange, m *matched) *message.Response {
	edits := x.Edits()
	for {
		result := serve(x, &m.Decision)
		if result.Action == exchange.Answered {
			result = review(x, m.conventions, result.Response)
		}
		if result.Action == exchange.Answered {
			finishRedirect(x, result.Response)
			return result.Response
		}
		x.Restart(result.Redirect, edits)
		if x.Redirects > maxInternalRedirects {
			x.ReplaceCause(exchange.TooManyRedirects, "")
			return answer.Error(x, http.StatusInternalServerError)
		}
		if x.Redirect.Location == "" {
			r.match(x, m)
		}
	}
}

// review lets the route's product, and then its error pages, give up a response. It answers, or routes again.
func review(x *exchange.Exchange, c *conventions, response *message.Response) exchange.Result {
	if x.Proxied && x.Original != nil {
		x.Upstream = &message.Response{StatusCode: response.StatusCode, Header: response.Header.Clone()}
	}
	result := exchange.Answer(response)
	if x.Proxied && c.fromBackend != nil {
		result = supersede(x, response, c.fromBackend(x, response))
	}
	if result.Action != exchange.Answered {
		return result
	}
	return supersede(x, result.Response, x.Intercept(result.Response))
}

// supersede keeps the response if the result continues, and otherwise closes it.
func supersede(x *exchange.Exchange, response *message.Response, result exchange.Result) exchange.Result {
	if result.Continues() {
		return exchange.Answer(response)
	}
	_ = response.Body.Close()
	x.Proxied = false
	if result.Action == exchange.Answered {
		x.NoteCause(exchange.StepAnswered)
	}
	return result
}

// finishRedirect gives the final response what the redirects before it have kept.
func finishRedirect(x *exchange.Exchange, response *message.Response) {
	if x.Redirect.Status != 0 && (x.Proxied || x.FromScript) {
		response.StatusCode = x.Redirect.Status
	}
	if x.Redirect.Header == nil {
		return
	}
	isOwnPage := response.StatusCode >= http.StatusMultipleChoices && !x.Proxied
	for name, values := range x.Redirect.Header.Map() {
		switch {
		case name != "Content-Type":
			response.Header.SetValues(name, slices.Concat(values, response.Header.Values(name)))
		case !isOwnPage:
			response.Header.SetValues(name, values)
		}
	}
}
