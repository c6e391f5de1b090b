package routetable

import (
	"cmp"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// RouteEntry is a route that holds its claim.
type RouteEntry[P any] struct {
	Entry[routing.Route, P]
	// Canary is the route's side branch, if it has one.
	Canary *RouteEntry[P]
	// origin is the route as it was written, if this entry is another form of it.
	origin *RouteEntry[P]
	index  int32
	// last puts a form after the routes of the same path. repeats marks a route's second form, and dormant one that matches nothing.
	last, repeats, dormant bool
}

// variant is the route with another condition on the path.
func (e *RouteEntry[P]) variant(path routing.PathMatch) *RouteEntry[P] {
	form, route := *e, *e.Spec
	route.Match.Path = path
	form.Spec, form.origin = &route, e
	return &form
}

func (e *RouteEntry[P]) written() *RouteEntry[P] { return cmp.Or(e.origin, e) }

func (e *RouteEntry[P]) isExact() bool {
	return e.Spec.Match.Path.Type == routing.PathExact && !e.Spec.Implicit
}

// yieldsTie settles in favour of a guard what Kong leaves to chance: a Prefix's own path against an expression.
func (e *RouteEntry[P]) yieldsTie() bool { return e.repeats && e.Spec.RanksAsKong() && !e.Spec.Guarded }

func (e *RouteEntry[P]) comesLast() bool { return e.last || e.Spec.Implicit }

// location is the text by which ingress-nginx sorts its expressions, and empty for other paths.
func location(p *routing.PathMatch) string {
	if p.IgnoreCase {
		return p.Value
	}
	return ""
}

// Precedence is negative if e takes a request that both routes of one host match.
func (e *RouteEntry[P]) Precedence(other *RouteEntry[P]) int {
	order, _ := e.compare(other)
	return order
}

// Outranks says in words why e comes before other.
func (e *RouteEntry[P]) Outranks(other *RouteEntry[P]) string {
	_, why := e.compare(other)
	return why
}

func (e *RouteEntry[P]) compare(other *RouteEntry[P]) (order int, why string) {
	a, b := &e.Spec.Match, &other.Spec.Match
	switch {
	case e.Spec.Fallback != other.Spec.Fallback:
		return trueFirst(other.Spec.Fallback), "a rule comes before a default backend"
	case e.Spec.Rank != other.Spec.Rank:
		return cmp.Compare(other.Spec.Rank, e.Spec.Rank), "it has a higher priority"
	case e.yieldsTie() != other.yieldsTie():
		return trueFirst(other.yieldsTie()), "an expression comes before a prefix of the same priority"
	case e.isExact() != other.isExact():
		return trueFirst(e.isExact()), "an exact path comes first"
	case len(a.Path.Value) != len(b.Path.Value):
		return len(b.Path.Value) - len(a.Path.Value), "its path is longer"
	case location(&a.Path) != location(&b.Path):
		return cmp.Compare(location(&b.Path), location(&a.Path)), "its path is as long, and later in the alphabet"
	case e.comesLast() != other.comesLast():
		return trueFirst(other.comesLast()), "it names just this path"
	case (len(a.Methods) > 0) != (len(b.Methods) > 0):
		return trueFirst(len(a.Methods) > 0), "it names a method"
	case len(a.Headers) != len(b.Headers):
		return len(b.Headers) - len(a.Headers), "it matches more headers"
	case len(a.Query) != len(b.Query):
		return len(b.Query) - len(a.Query), "it matches more query parameters"
	case (len(a.SNIs) > 0) != (len(b.SNIs) > 0):
		return trueFirst(len(a.SNIs) > 0), "it names an SNI"
	case (a.Path.Type == routing.PathStringPrefix) != (b.Path.Type == routing.PathStringPrefix):
		return trueFirst(b.Path.Type == routing.PathStringPrefix), "a prefix of segments comes before an equal one of text"
	case e.Owner.ID != other.Owner.ID:
		return report.CompareAge(e.Owner, other.Owner), "its object is older, or as old and first by name"
	default:
		return int(e.index - other.index), "it stands first in its object"
	}
}

func trueFirst(first bool) int {
	if first {
		return -1
	}
	return 1
}
