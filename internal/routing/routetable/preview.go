package routetable

import (
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Preview says what would be wrong with a Config's routes if it were put now. It changes nothing.
func (m *Model[P]) Preview(owner *report.Object, config *routing.Config) report.Findings {
	o := &object[P]{owner: owner, config: config, findings: slices.Clip(config.Findings)}
	for i := range config.Routes {
		route := &config.Routes[i]
		if !m.mayUse(o, route.Scope, route.Host, route.Field) {
			continue
		}
		entry := &RouteEntry[P]{Entry: Entry[routing.Route, P]{owner, route, m.plane.PrepareRoute(owner, route, &o.findings)}}
		claims, key := &m.routes, keyOfRoute(route)
		if route.Canary != nil {
			claims = &m.canaries
		}
		if winner := claims.winner(key); winner != nil && winner.owner.ID != owner.ID && report.CompareAge(winner.owner, owner) < 0 &&
			!displaces(route, winner.value.Spec) && !claims.agree(entry, winner.value) {
			o.findings.Add(claims.lost(key, entry, winner.owner))
		}
	}
	o.findings.Add(m.orphanCanaries(o)...)
	return o.findings
}
