package match

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Steps names a route's filters and plugins, global ones included, in the order
// in which they run. It leaves out those of consumers, and of one backend among several.
func (r *Router) Steps(entry *routeEntry) []string {
	site := &steps.Site{Services: &r.opts.Services, Route: entry.Spec}
	var first, last []string
	for _, spec := range r.opts.Filters {
		first = append(first, spec.FilterName())
	}
	for _, spec := range entry.Spec.Policy.Filters {
		step, _ := site.Build(spec) // One that fails is named all the same.
		if _, early := step.(steps.Early); early {
			first = append(first, spec.FilterName())
		} else {
			last = append(last, spec.FilterName())
		}
	}
	if _, auth := r.table.HostPolicy(entry.Spec.Host); auth != nil && entry.Spec.Scope == routing.Public {
		first = append(first, "client-certificate")
	}
	only := entry.Program.onlyDestination()
	if only != nil {
		for _, spec := range only.Spec.Filters {
			last = append(last, spec.FilterName())
		}
	}
	plugins := entry.Program.pluginsWith(only)
	for spec := range plugins.All {
		first = append(first, spec.Name)
	}
	return append(first, last...)
}

// Target returns the Host and request target that a backend of branch, which is the entry or its canary,
// would be asked for. Where either cannot be told, it is a remark in brackets.
func (r *Router) Target(entry, branch *routeEntry, index int, values routing.Values) (host, target string) {
	d := &branch.Program.destinations[index]
	host, target = r.rewritten(entry, d, values, true)
	const hidden = "(set from a Secret)"
	openHost, openTarget := r.rewritten(entry, d, values, false)
	if host != openHost {
		host = hidden
	}
	if target != openTarget {
		target = hidden
	}
	return host, target
}

func (r *Router) rewritten(entry *routeEntry, d *destination, values routing.Values, withSecrets bool) (host, target string) {
	x := &exchange.Exchange{Values: values, Context: context.Background(), Dialect: entry.Spec.Policy.Dialect, Owner: entry.Owner, Route: entry.Spec, Backend: d.Spec}
	x.DrawOn(r.opts.Budgets)
	defer x.Done()
	x.Header, x.Conn = values.Header.Clone(), &exchange.Conn{}
	x.Out = exchange.Request{Method: x.Method, Host: x.Authority, Path: x.RawPath, Query: x.RawQuery, Header: x.Header}
	var chain steps.Chain
	plugins := entry.Program.pluginsWith(d)
	for spec, step := range plugins.All {
		if withSecrets || !spec.FromSecret {
			chain = append(chain, steps.Link{Step: step})
		}
	}
	chain = slices.DeleteFunc(slices.Concat(r.server, chain, entry.Program.steps, d.steps), func(link steps.Link) bool {
		_, rewrites := link.Step.(steps.Rewriter)
		return !rewrites
	})
	switch response := chain.Continue(x, nil); { //nolint:bodyclose // It is in memory.
	case response != nil && response.StatusCode == http.StatusBadRequest:
		return x.Authority, "(refused: the rewritten path or host is not valid)"
	case response != nil:
		return x.Authority, fmt.Sprintf("(nothing: a snippet answers %d)", response.StatusCode)
	case x.Internal.Rewritten:
		return x.Authority, "(nothing: a snippet has " + x.RawPath + " routed anew)"
	}
	if host, target = x.Out.Host, x.Out.Path; x.EndpointHost {
		host = "(the endpoint's address)"
	}
	if x.Out.Query != "" {
		target += "?" + x.Out.Query
	}
	return host, target
}
