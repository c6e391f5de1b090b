package routetable

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// onRegexHost gives the forms that a plain location takes once its host has an expression.
func onRegexHost[P any](entry *RouteEntry[P]) []*RouteEntry[P] {
	route, location := entry.Spec, entry.Spec.Nginx
	switch {
	case route.Implicit && !route.Fallback:
		dormant := entry.variant(route.Match.Path)
		dormant.dormant = true // nginx adds the final slash only for a plain location.
		return []*RouteEntry[P]{dormant}
	case route.Match.Path.Type == routing.PathRegex || route.Match.Path.Value == "/":
		return []*RouteEntry[P]{entry}
	}
	form := func(expr string) *RouteEntry[P] {
		path, err := routing.NginxRegex(expr)
		if err != nil {
			path, err = routing.NginxRegex(regexp.QuoteMeta(strings.ToValidUTF8(expr, "")))
		}
		if err != nil {
			path = routing.PrefixIgnoringCase(cmp.Or(routing.PlainStart(expr), "/")) // It is too long for an expression.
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
