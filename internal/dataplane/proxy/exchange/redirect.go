package exchange

import (
	"cmp"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// InternalRedirect is why, and how, a request is routed again.
type InternalRedirect struct {
	// Location is the named location to go to, in the same route. It is empty to match the request's path.
	Location string
	// SkipServerScript is true if the server's own script has run for this path.
	SkipServerScript bool
	// ToErrorPage keeps the page's own errors from being intercepted. Status, unless it is zero, replaces the page's.
	ToErrorPage bool
	Status      int
	// Header is what the final response takes over from the one that is given up.
	Header *message.Header
}

// ScriptState is what a script leaves for the later steps of its location.
type ScriptState struct {
	// Block is the last block that the request entered.
	Block int
	// ChangedPath is true if the script wants a location chosen anew.
	ChangedPath bool
}

// InterceptWith has intercept see the answer before any edit does. It continues, answers with another, or routes again.
func (x *Exchange) InterceptWith(intercept func(*message.Response) Result) { x.intercept = intercept }

// Intercept runs what InterceptWith was last given.
func (x *Exchange) Intercept(response *message.Response) Result {
	if x.intercept == nil {
		return Continue()
	}
	return x.intercept(response)
}

// Edits counts what OnResponse has been given.
func (x *Exchange) Edits() int { return len(x.onResponse) }

// Restart undoes what a route's steps did, as far as it can, and keeps only the first edits of the response.
func (x *Exchange) Restart(next *InternalRedirect, edits int) {
	earlier := x.Redirect
	x.Redirect = *next
	x.Redirects++
	// What an earlier redirect decided about the final response still holds.
	x.Redirect.ToErrorPage = next.ToErrorPage || earlier.ToErrorPage
	x.Redirect.Status = cmp.Or(next.Status, earlier.Status)
	if next.Header == nil {
		x.Redirect.Header = earlier.Header
	}

	x.Script = ScriptState{}
	x.intercept = nil
	x.beforeBackend = nil
	x.onResponse = x.onResponse[:edits]
	x.Proxied = false
	x.FromScript = false
	x.NoEndpoints = false
	// An error page hides the error from the client, but not from the log.
	if !x.Redirect.ToErrorPage {
		x.ReplaceCause(NoCause, "")
	}
	x.EndpointHost = false

	x.Out.Host = cmp.Or(x.ForwardedHost, x.Authority)
	x.Out.Path = x.RawPath
	x.Out.Query = x.RawQuery
	if x.Prepared != nil {
		*x.Header = *x.Prepared.Clone()
	} else if x.Authorization != nil {
		x.Header.SetValues("Authorization", x.Authorization)
	}
}
