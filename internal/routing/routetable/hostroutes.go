package routetable

import (
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// hostRoutes are the routes of one host. A published one never changes.
type hostRoutes[P any] struct {
	rules     *pathNode[P]
	fallbacks *pathNode[P]
	locations locationCounts
	// regex says whether the trees are in the form of a host of expressions.
	regex bool
}

// locationCounts counts the routes that decide whether ingress-nginx makes the host one of expressions.
type locationCounts struct{ regexRules, regexFallbacks, roots int }

func (c *locationCounts) add(route *routing.Route, count int) {
	switch location := route.Nginx; {
	case location == nil:
	case location.Regex && route.Fallback:
		c.regexFallbacks += count
	case location.Regex:
		c.regexRules += count
	case !route.Fallback && location.Path == "/" && !location.Exact:
		c.roots += count
	}
}

// regex heeds no fallback beside a rule for /, which takes its place in ingress-nginx.
func (c *locationCounts) regex() bool {
	return c.regexRules > 0 || c.regexFallbacks > 0 && c.roots == 0
}

func (h *hostRoutes[P]) best(r *routing.Request, deep bool) *RouteEntry[P] {
	text := routing.PathText{Path: r.Path}
	r.RegexHost = h.regex
	if entry := h.rules.best(r.Path, &text, r, deep); entry != nil {
		return entry
	}
	return h.fallbacks.best(r.Path, &text, r, deep)
}

// forms are the entries that stand for a route in the host's tree, as its class's product would match it.
func (h *hostRoutes[P]) forms(entry *RouteEntry[P]) []*RouteEntry[P] {
	switch {
	case h.regex && entry.Spec.Nginx != nil:
		return onRegexHost(entry)
	case entry.Spec.EndsAsExpression():
		return withKongExpression(entry)
	default:
		return []*RouteEntry[P]{entry}
	}
}

func (h *hostRoutes[P]) add(entry *RouteEntry[P]) {
	tree := h.treeOf(entry.Spec, 1)
	for _, form := range h.forms(entry) {
		*tree = (*tree).swap(form.Spec.Match.Path.Stem(), nil, form)
	}
}

func (h *hostRoutes[P]) remove(entry *RouteEntry[P]) {
	tree := h.treeOf(entry.Spec, -1)
	for _, form := range h.forms(entry) {
		*tree = (*tree).swap(form.Spec.Match.Path.Stem(), entry, nil)
	}
}

// treeOf also counts the route in or out.
func (h *hostRoutes[P]) treeOf(route *routing.Route, count int) **pathNode[P] {
	h.locations.add(route, count)
	if route.Fallback {
		return &h.fallbacks
	}
	return &h.rules
}

// settleMode builds the rules anew when the host has gained its first expression or lost its last.
func (h *hostRoutes[P]) settleMode() {
	if h.regex == h.locations.regex() {
		return
	}
	rules, counts := h.rules, h.locations
	h.rules, h.regex = nil, !h.regex
	rules.walk(func(form *RouteEntry[P]) bool {
		if !form.repeats {
			h.add(form.written())
		}
		return true
	})
	h.locations = counts
}
