// Package match is the stage that finds a request's route, and puts together the steps and the backend that serve it.
package match

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/observe"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

type (
	// Table is the routing table that a Router serves.
	Table = routing.Table[*Program]
	// Stream is a TCP or UDP stream in the table.
	Stream     = routing.Entry[routing.Stream, *Program]
	routeEntry = routing.RouteEntry[*Program]
)

// Options configure a Router.
type Options struct {
	// Services lack their Directory, which is the table.
	Services steps.Services
	// Observers and then Filters are the server-wide chain. It runs before a route's own, and for requests that have no route.
	Observers steps.Chain
	Filters   []routing.Filter
	// Metrics may be nil.
	Metrics *observe.Metrics
	Budgets *budget.Set
}

// Router takes requests through the steps of their routes to a backend.
type Router struct {
	table  *Table
	opts   Options
	server steps.Chain
}

// NewRouter starts no goroutine.
func NewRouter(table *Table, opts Options) (*Router, error) {
	opts.Services.Directory = directory{table}
	r := &Router{table: table, opts: opts}
	site := &steps.Site{Services: &r.opts.Services}
	chain, errs := site.Chain(opts.Filters)
	for _, holder := range site.Holders {
		holder.Hold()
	}
	r.server = slices.Concat(steps.Chain{{Step: steps.Func(steps.Forwarded)}}, opts.Observers, chain)
	return r, errors.Join(errs...)
}

// Refuse answers a malformed request. Only the steps that always run see it.
func (r *Router) Refuse(x *exchange.Exchange, status int) *http.Response {
	x.Open() // It is refused either way, but must not wait for its client without room.
	return r.server.Continue(x, answer.Error(x, status))
}

// noPath stands for the path condition of a request without a route.
var noPath routing.PathMatch

// Route returns the backend's response, or the proxy's own.
func (r *Router) Route(x *exchange.Exchange) *http.Response {
	x.Matched = &noPath
	if !x.Conn.Port.IsFixed() {
		if refusal := r.findListener(x); refusal != nil {
			x.Open()
			return r.server.Continue(x, refusal)
		}
	}
	d := r.decide(x)
	if x.Dialect == routing.Kong && x.RealIP.IsValid() {
		x.Client, x.ClientText = x.RealIP, x.RealIP.String()
	}
	if !x.Open() {
		return r.server.Continue(x, answer.Error(x, http.StatusServiceUnavailable))
	}
	if response := r.server.Continue(x, nil); response != nil {
		return response
	}
	edits := x.Edits()
	response := serve(x, &d)
	if d.Entry == nil {
		r.globalPlugins().Observe(x)
	}
	if x.Dialect == routing.Nginx || x.Original != nil {
		return r.followRedirects(x, d, response, edits)
	}
	return response
}

func (r *Router) decide(x *exchange.Exchange) routing.Decision[*Program] {
	d := r.table.Decide(&x.Request)
	if entry := d.Entry; entry != nil {
		x.Owner, x.Route, x.Meter, x.Dialect = entry.Owner, entry.Spec, entry.Program.meter, entry.Spec.Policy.Dialect
		x.Rematched(&entry.Spec.Match.Path)
	}
	return d
}

func serve(x *exchange.Exchange, d *routing.Decision[*Program]) *http.Response {
	switch entry := d.Entry; {
	case d.Redirect != 0:
		x.Dialect = routing.Nginx
		return answer.Redirect(d.Redirect, answer.Origin(x.Scheme, d.Host, x.Port)+strings.TrimSuffix(x.RequestURI, "/"))
	case d.Closed != "" || entry != nil && entry.Program.closed != "":
		return answer.Error(x, http.StatusServiceUnavailable)
	case entry == nil:
		return answer.Error(x, http.StatusNotFound)
	}
	if x.ClientAuth[0] = d.ClientAuth; !steps.SameAuth(d.RouteAuth, d.ClientAuth) {
		x.ClientAuth[1] = d.RouteAuth
	}
	return run(x, d.Entry)
}

// findListener takes the scope and port from the listener that covers the request's host.
func (r *Router) findListener(x *exchange.Exchange) *http.Response {
	c := x.Conn
	listener := r.table.Listener(c.Port.Port, x.Host)
	if listener == nil {
		return answer.Error(x, http.StatusNotFound)
	}
	if c.Port.Abandoned.Load() {
		x.Close = true
		return answer.Error(x, http.StatusMisdirectedRequest)
	}
	if c.TLS == nil && listener.Protocol != routing.ListenHTTP || c.TLS != nil && (listener.Protocol != routing.ListenHTTPS ||
		listener.Host != c.Listener.Host || listener.Scope != c.Listener.Scope || !steps.SameAuth(listener.ClientAuth, c.Listener.ClientAuth)) {
		return answer.Misdirected(x)
	}
	x.Scope = listener.Scope
	if listener.PublicPort != 0 && !x.PortForwarded {
		x.Port = strconv.Itoa(int(listener.PublicPort))
	}
	return nil
}

// run takes the request through its route's steps to a backend.
func run(x *exchange.Exchange, entry *routeEntry) *http.Response {
	g := entry.Program
	if response := g.early.Continue(x, nil); response != nil {
		return response
	}
	if g.https != nil && x.ClientAuth != [2]*routing.ClientAuth{} {
		if response := g.https.Run(x); response != nil {
			return response
		}
	}
	if response := steps.ClientCertificate(x); response != nil {
		return response
	}
	branch, source := g, g
	if entry.Canary != nil && takesCanary(x, g, entry.Canary) {
		branch, source = entry.Canary.Program, affinitySource(g, entry.Canary)
		x.Meter = branch.meter
	}
	if branch.closed != "" {
		return answer.Error(x, http.StatusServiceUnavailable)
	}
	d := branch.choose(x, source)
	if d != nil {
		x.Backend, x.Pool = d.Spec, d.Backend
	}
	if response := g.steps.Continue(x, g.runPlugins(x, d)); response != nil && response != steps.ToBackend {
		return response
	}
	if x.Failed || x.Internal.Named != "" {
		return answer.Error(x, http.StatusInternalServerError)
	}
	if d == nil {
		return answer.Error(x, http.StatusInternalServerError)
	}
	if response := d.steps.Continue(x, nil); response != nil {
		return response
	}
	if d.Spec.Reenters {
		if response := g.router.reenter(x); response != nil {
			return response
		}
	}
	if response := x.Admitted(); response != nil {
		return response
	}
	if x.Out.Duplex {
		x.Writer.AllowSilence()
	}
	return d.Forward(x, entry.Spec.Policy, source.affinityOf(d, branch))
}
