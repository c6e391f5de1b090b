package routetable

import (
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

func withKongExpression[P any](entry *RouteEntry[P]) []*RouteEntry[P] {
	itself := entry.variant(routing.PathMatch{Type: routing.PathExact, Value: strings.TrimRight(entry.Spec.Match.Path.Value, "/")})
	itself.Spec.Rank, itself.last, itself.repeats = entry.Spec.KongRank(), true, true
	return []*RouteEntry[P]{entry, itself}
}
