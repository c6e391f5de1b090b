package match

import (
	"math/rand/v2"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// choose returns the destination that an affinity cookie names, or else one by weight, or nil.
func (g *Program) choose(x *exchange.Exchange, main *Program) *destination {
	if g.split == nil {
		return nil
	}
	if len(g.destinations) > 1 {
		if d := g.pinned(x, main); d != nil {
			return d
		}
	}
	return g.destinations[g.split.Next()]
}

func (g *Program) pinned(x *exchange.Exchange, main *Program) *destination {
	for _, d := range g.destinations {
		if d.Spec.Weight > 0 && d.Pins(x, main.affinityOf(d, g)) {
			return d
		}
	}
	return nil
}

// affinityOf lets a canary's destination inherit the main route's affinity, or clients would keep changing sides.
func (g *Program) affinityOf(d *destination, branch *Program) *routing.Affinity {
	if own := d.Affinity(); own != nil || len(g.destinations) == 0 || branch == g {
		return own
	}
	return g.destinations[0].Affinity()
}

// affinitySource is the program whose affinity a canary takes if it has none.
func affinitySource(main *Program, canary *routeEntry) *Program {
	if canary.Spec.Canary.OwnAffinity {
		return canary.Program
	}
	return main
}

// takesCanary sends nobody to a canary that cannot answer.
func takesCanary(x *exchange.Exchange, main *Program, entry *routeEntry) bool {
	canary, branch := entry.Spec.Canary, entry.Program
	usable := branch.closed == "" && slices.ContainsFunc(branch.destinations, (*destination).Usable)
	if usable && branch.pinned(x, affinitySource(main, entry)) != nil {
		return true
	}
	if main.pinned(x, main) != nil {
		return false
	}
	share, asked := canary.Share(&x.Values)
	if asked {
		return usable && share == 1
	}
	return usable && rand.Float64() < share //nolint:gosec // Not a secret.
}
