package routing

import (
	"cmp"
	"regexp"
	"strings"
)

// NginxLocation is how ingress-nginx knows a rule.
type NginxLocation struct {
	// Path is as it was written. With Exact, it is what two rules can both claim.
	Path  string
	Exact bool
	// Untyped is true for ImplementationSpecific, which ingress-nginx reads as Prefix.
	Untyped bool
	// ToExact marks the redirect to an Exact rule's final slash, which comes before that to a Prefix's.
	ToExact bool
	// Regex makes every location of the host an expression.
	Regex bool
}

// NginxRegex compiles a path as ingress-nginx does on a host of expressions.
func NginxRegex(path string) (PathMatch, error) {
	return RegexPath(path, RegexOptions{IgnoreCase: true, Ungrouped: true, Backtracking: true})
}

// onRegexHost gives the forms that a plain location takes once its host has an expression.
func onRegexHost[P any](entry *RouteEntry[P]) []*RouteEntry[P] {
	route, location := entry.Spec, entry.Spec.Nginx
	switch {
	case route.Implicit && !route.Fallback:
		dormant := entry.variant(route.Match.Path)
		dormant.dormant = true // nginx adds the final slash only for a plain location.
		return []*RouteEntry[P]{dormant}
	case route.Match.Path.Type == PathRegex || route.Match.Path.Value == "/":
		return []*RouteEntry[P]{entry}
	}
	form := func(expr string) *RouteEntry[P] {
		path, err := NginxRegex(expr)
		if err != nil {
			path, err = NginxRegex(regexp.QuoteMeta(strings.ToValidUTF8(expr, "")))
		}
		if err != nil {
			path = PrefixIgnoringCase(cmp.Or(PlainStart(expr), "/")) // It is too long for an expression.
		}
		path.Value = location.Path
		return entry.variant(path)
	}
	if location.Exact || strings.HasSuffix(location.Path, "/") {
		return []*RouteEntry[P]{form(location.Path)}
	}
	// A Prefix is two locations, and an Exact rule of the same path replaces the second.
	below, itself := form(location.Path+"/"), form(location.Path)
	itself.last, itself.repeats = true, true
	return []*RouteEntry[P]{below, itself}
}

// WrittenPath is the rule's path, as far as its user wrote one.
func (r *Route) WrittenPath() string {
	if r.Nginx != nil {
		return r.Nginx.Path
	}
	return r.Match.Path.Value
}
