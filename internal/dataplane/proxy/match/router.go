// Package match is the stage that finds a request's route, and puts together the steps and the backend that serve it.
package match

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/observe"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/access"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/forwarded"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
)

type (
	// Table is the routing table that a Router serves.
	Table = routetable.Table[*Program]
	// Stream is a TCP or UDP stream in the table.
	Stream     = routetable.Entry[routing.Stream, *Program]
	routeEntry = routetable.RouteEntry[*Program]
)

// Options configure a Router.
type Options struct {
	// Services lack their Directory, which is the table.
	Services steps.Services
	// Unmatched is the dialect of requests that reach no route.
	Unmatched routing.Dialect
	// Observers and then Filters are the phase post-read. It runs before a route's own, and for requests that have no route.
	Observers pipeline.Chain
	Filters   []routing.Filter
	// Metrics may be nil.
	Metrics *observe.Metrics
	Budgets *budget.Set
}

// Router takes requests through the steps of their routes to a backend.
type Router struct {
	table     *Table
	opts      Options
	unmatched *conventions
	postRead  pipeline.Chain
	// generation counts the changes that may alter a pipeline.
	generation atomic.Uint64
}

// NewRouter starts no goroutine.
func NewRouter(table *Table, opts Options) (*Router, error) {
	opts.Services.Directory = directory{table}
	r := &Router{table: table, opts: opts, unmatched: &dialects[opts.Unmatched]}
	site := &steps.Site{Services: &r.opts.Services}
	chain, errs := site.Chain(opts.Filters)
	for _, holder := range site.Holders {
		holder.Hold()
	}
	r.postRead = slices.Concat(opts.Observers, chain)
	return r, errors.Join(errs...)
}

// Refuse answers a malformed request. Only the steps that see every answer run.
func (r *Router) Refuse(x *exchange.Exchange, status int) *message.Response {
	return r.observe(x, answer.Error(x, status))
}

func (r *Router) observe(x *exchange.Exchange, refusal *message.Response) *message.Response {
	x.Open() // It is refused either way, but must not wait for its client without room.
	r.postRead.Observe(x)
	return refusal
}

// noPath stands for the path condition of a request without a route.
var noPath routing.PathMatch

// Route returns the backend's response, or the proxy's own.
func (r *Router) Route(x *exchange.Exchange) *message.Response {
	x.Matched = &noPath
	if !x.Conn.Port.IsFixed() {
		if refusal := r.findListener(x); refusal != nil {
			return r.observe(x, refusal)
		}
	}
	forwarded.Set(x)
	m := matched{conventions: r.unmatched}
	r.match(x, &m)
	forwarded.Prepare(x, m.conventions.forwarded)
	if m.Redirect != 0 {
		forwarded.BelieveOrigin(x, r.table.Server().Forwarding)
	}
	if !x.Open() {
		r.postRead.Observe(x)
		return answer.Fail(x, http.StatusServiceUnavailable, exchange.RequestBudget)
	}
	if result := r.postRead.Run(x); result.Action == exchange.Answered {
		return result.Response
	}
	if m.Entry == nil {
		r.globalPlugins().Observe(x)
	}
	return r.serveAndRedirect(x, &m)
}

// matched is the table's decision on a request, with the conventions of the last route that it matched.
type matched struct {
	routetable.Decision[*Program]
	conventions *conventions
}

func (r *Router) match(x *exchange.Exchange, m *matched) {
	m.Decision = r.table.Decide(&x.Request)
	entry := m.Entry
	if entry == nil {
		return
	}
	m.conventions = entry.Program.conventions
	x.Style = m.conventions.style
	x.Owner = entry.Owner
	x.Route = entry.Spec
	x.Meter = entry.Program.meter
	x.Rematched(&entry.Spec.Match.Path)
}

// findListener takes the scope and port from the listener that covers the request's host.
func (r *Router) findListener(x *exchange.Exchange) *message.Response {
	c := x.Conn
	listener := r.table.Listener(c.Port.Port, x.Host)
	if listener == nil {
		return answer.Fail(x, http.StatusNotFound, exchange.NoRoute)
	}
	if c.Port.Abandoned.Load() {
		x.Close = true
		return answer.Fail(x, http.StatusMisdirectedRequest, exchange.MisdirectedRequest)
	}
	if !madeFor(c, listener) {
		return answer.Misdirected(x)
	}
	x.Scope = listener.Scope
	if listener.PublicPort != 0 && !x.PortForwarded {
		x.Port = strconv.Itoa(int(listener.PublicPort))
	}
	if listener.QUICPort != 0 {
		x.AdvertiseHTTP3()
	}
	return nil
}

// madeFor reports whether the connection, with any handshake, is one that the listener would have accepted.
func madeFor(c *exchange.Conn, listener *routing.Listener) bool {
	if c.TLS == nil {
		return listener.Protocol == routing.ListenHTTP
	}
	sameListener := listener.Host == c.Listener.Host && listener.Scope == c.Listener.Scope
	return listener.Protocol == routing.ListenHTTPS && sameListener && access.SameAuth(listener.ClientAuth, c.Listener.ClientAuth)
}
