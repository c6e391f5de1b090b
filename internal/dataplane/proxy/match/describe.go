package match

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Phase is one phase of a pipeline, with the names of its steps in the order in which they act.
type Phase struct {
	Name  string   `json:"name"`
	Steps []string `json:"steps"`
}

// Phases describes a route's pipeline, global plugins included. It leaves out the steps of consumers, and of one backend among several.
func (r *Router) Phases(entry *routeEntry) (described []Phase) {
	only := entry.Program.onlyDestination()
	phases := entry.Program.compile(only, entry.Program.pluginLinks(only, true))
	names := make([][]string, len(phases))
	names[pipeline.PostRead] = []string{"forwarded-headers"}
	var deferred []string
	for phase, chain := range phases {
		for _, link := range chain {
			switch {
			case link.Name == "":
			case pipeline.PhaseOf(link.Step) == pipeline.PreContent:
				deferred = append(deferred, link.Name)
			default:
				names[phase] = append(names[phase], link.Name)
			}
		}
	}
	if _, auth := r.table.HostPolicy(entry.Spec.Host); auth != nil && entry.Spec.Scope == routing.Public {
		names[pipeline.Rewrite] = append(names[pipeline.Rewrite], "client-certificate")
	}
	names[pipeline.PreContent] = append(names[pipeline.PreContent], deferred...)
	for phase := pipeline.PostRead; phase <= pipeline.PreContent; phase++ {
		if len(names[phase]) > 0 {
			described = append(described, Phase{Name: phase.String(), Steps: names[phase]})
		}
	}
	return described
}

// pluginLinks lists the plugins one by one, for a caller who has none of its own.
func (g *Program) pluginLinks(d *destination, withSecrets bool) (chain pipeline.Chain) {
	choice := g.pluginsWith(d)
	for spec, link := range choice.All {
		if withSecrets || !spec.FromSecret {
			chain = append(chain, link)
		}
	}
	return chain
}

// Target returns the Host and request target that a backend of branch, which is the entry or its canary,
// would be asked for. Where either cannot be told, it is a remark in brackets.
func (r *Router) Target(entry, branch *routeEntry, index int, values routing.Values) (host, target string) {
	d := branch.Program.destinations[index]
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
	x := &exchange.Exchange{Values: values, Context: context.Background(), Style: entry.Program.conventions.style, Owner: entry.Owner, Route: entry.Spec, Backend: d.Spec}
	x.DrawOn(r.opts.Budgets)
	defer x.Done()
	x.Header, x.Conn = cmp.Or(values.Header.Clone(), message.NewHeader()), &exchange.Conn{}
	x.Out = exchange.Request{Method: x.Method, Host: x.Authority, Path: x.RawPath, Query: x.RawQuery, Header: x.Header}
	phases := entry.Program.compile(d, entry.Program.pluginLinks(d, withSecrets))
	chain := slices.DeleteFunc(slices.Concat(phases[:]...), func(link pipeline.Link) bool {
		_, rewrites := link.Step.(pipeline.Rewriter)
		return !rewrites
	})
	result := chain.Run(x)
	switch {
	case result.Action == exchange.Redirected:
		return x.Authority, "(nothing: a snippet has " + x.RawPath + " routed anew)"
	case result.Action == exchange.Answered && result.Response.StatusCode == http.StatusBadRequest:
		return x.Authority, "(refused: the rewritten path or host is not valid)"
	case result.Action == exchange.Answered:
		return x.Authority, fmt.Sprintf("(nothing: a snippet answers %d)", result.Response.StatusCode)
	}
	host, target = x.Out.Host, x.Out.Path
	if x.EndpointHost {
		host = "(the endpoint's address)"
	}
	if x.Out.Query != "" {
		target += "?" + x.Out.Query
	}
	return host, target
}
