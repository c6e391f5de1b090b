package exchange

import (
	"cmp"
	"maps"
	"net/http"
)

// Internal is the state of nginx's scripts and internal redirects.
type Internal struct {
	// Block is the last block of its script that the request entered.
	Block int
	// Rewritten is true if a script has changed the path, and wants a route chosen anew.
	Rewritten bool
	// Returned is true if a script made the response's body.
	Returned bool
	// Intercept, if set, sees the response first, and may ask for a redirect.
	Intercept ResponseEdit

	// Pending asks for a route to be chosen anew, and Count says how often one has been.
	Pending bool
	Count   int
	// Named is the location to go to, in the same route.
	Named string
	// SkipServer is true if the server's own script has run for this path.
	SkipServer bool
	// Status, unless it is zero, replaces that of an error page. Intercepted keeps the page's own errors as they are.
	Status      int
	Intercepted bool
	// Carried are headers of the earlier response that the next one gets too.
	Carried http.Header
	// Prepared are the request's headers before any route's steps, if the route keeps them.
	Prepared http.Header
}

// Edits counts what OnResponse has been given.
func (x *Exchange) Edits() int { return len(x.onResponse) }

// Restart undoes what a route's steps did, as far as it can, keeping the first edits of the response.
func (x *Exchange) Restart(edits int) {
	in := &x.Internal
	in.Pending, in.Rewritten, in.Returned, in.Block, in.Intercept = false, false, false, 0, nil
	in.Count++
	x.beforeBackend = nil
	x.onResponse, x.Proxied, x.NoEndpoints, x.EndpointHost = x.onResponse[:edits], false, false, false
	x.Out.Host, x.Out.Path, x.Out.Query = cmp.Or(x.ForwardedHost, x.Authority), x.RawPath, x.RawQuery
	if in.Prepared != nil {
		clear(x.Header)
		maps.Copy(x.Header, in.Prepared.Clone())
	} else if x.Authorization != nil {
		x.Header["Authorization"] = x.Authorization
	}
}
