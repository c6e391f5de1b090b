package plugins

import (
	"cmp"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Choice is the plugins that may apply to a request or stream.
type Choice struct {
	Route, Service, Global Set
	// Stream is true for a TCP connection or a UDP session.
	Stream bool
	// Counter knows which plugins both consumers and routes name.
	Counter routing.Counter
	// own are the consumer's, once it is known.
	own Set
}

// Empty is true if there is nothing to run.
func (c *Choice) Empty() bool { return len(c.Route)+len(c.Service)+len(c.Global) == 0 }

// compareKinds is the order in which kinds run.
func compareKinds(a, b *routing.PluginKind) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
}

// chosen returns the instances that run, in order. With last, it returns only those of later kinds.
func (c *Choice) chosen(last *routing.PluginKind) (chosen Set) {
	var kinds []*routing.PluginKind
	for _, i := range slices.Concat(c.Route, c.Service, c.Global, c.own) {
		if i.kind != nil && (last == nil || compareKinds(last, i.kind) < 0) {
			kinds = append(kinds, i.kind)
		}
	}
	slices.SortFunc(kinds, compareKinds)
	for _, kind := range slices.Compact(kinds) {
		chosen = append(chosen, c.nearest(kind)...)
	}
	return chosen
}

// scope is one level of Kong's precedence.
type scope struct {
	set Set
	// ofGroup takes the plugins that a consumer has from a group, and not its own.
	ofGroup bool
	// onlyPairs takes those that pairedWith names too.
	onlyPairs  bool
	pairedWith Set
}

// nearest returns the instances of one kind from the first scope that has any.
// Kong allows one; where one scope names several all run, so that no restriction is lost.
func (c *Choice) nearest(kind *routing.PluginKind) Set {
	for _, s := range [...]scope{
		{set: c.own, onlyPairs: true, pairedWith: c.Route},
		{set: c.own, onlyPairs: true, pairedWith: c.Service},
		{set: c.own, ofGroup: true, onlyPairs: true, pairedWith: c.Route},
		{set: c.own, ofGroup: true, onlyPairs: true, pairedWith: c.Service},
		{set: c.own},
		{set: c.own, ofGroup: true},
		{set: c.Route},
		{set: c.Service},
		{set: c.Global},
	} {
		if found := c.within(s, kind); len(found) > 0 {
			return found
		}
	}
	return nil
}

func (c *Choice) within(s scope, kind *routing.PluginKind) (found Set) {
	// Of a consumer's groups, the first by name counts.
	var group string
	for _, i := range s.set {
		fromGroup := i.spec.Group != ""
		if i.kind != kind || !c.speaks(i) || fromGroup != s.ofGroup {
			continue
		}
		if group != "" && i.spec.Group != group {
			continue
		}
		runs := i
		if s.onlyPairs || c.paired(i) {
			runs = s.pairedWith.named(i.spec.Ref)
		}
		if runs != nil {
			found = append(found, runs)
			group = i.spec.Group
		}
	}
	return found
}

// paired is true of an instance that both consumers and routes name, and which so applies only to their pairs.
func (c *Choice) paired(i *Instance) bool {
	canPair := i.partners != "" && i.kind != nil && !i.kind.RouteOnly
	return canPair && c.Counter.Count(i.partners) > 0
}

func (c *Choice) speaks(i *Instance) bool {
	if c.Stream {
		return i.streams
	}
	return i.http
}

// Closed says why the plugins refuse every caller, or is empty.
func (c *Choice) Closed() string {
	for _, i := range slices.Concat(c.Route, c.Service) {
		if i.closed != "" && !c.paired(i) {
			return i.closed
		}
	}
	for _, i := range c.Global {
		if i.closed == "" || !c.speaks(i) {
			continue
		}
		if i.kind == nil || slices.Contains(c.nearest(i.kind), i) {
			return i.closed
		}
	}
	return ""
}

// consumerClosed reports whether the consumer has a broken plugin that applies here. It may be one whose turn has passed.
func (c *Choice) consumerClosed() bool {
	return slices.ContainsFunc(c.own, func(i *Instance) bool {
		if i.closed == "" {
			return false
		}
		namedHere := c.Route.named(i.spec.Ref) != nil || c.Service.named(i.spec.Ref) != nil
		return namedHere || c.Counter.Count(i.partners) == 0
	})
}

// All yields the plugins that run for a caller who has none of its own, with their steps.
func (c *Choice) All(yield func(*routing.Plugin, pipeline.Link) bool) {
	for _, i := range c.chosen(nil) {
		if !yield(i.spec, i.link) {
			return
		}
	}
}
