package routetable

import (
	"iter"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/runtime/keyed"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// hostOwners decides which namespace each host belongs to.
type hostOwners struct {
	options Options
	byKey   keyed.Map[routing.HostKey, *hostState]
	dirty   []*hostState
	// keeping is false until [Model.KeepHosts], which sets onRecord.
	keeping  bool
	onRecord func(HostRecord)
	// held has, by namespace, the hosts that it keeps though it no longer claims them.
	held map[string]map[*hostState]bool
}

// hostState is what is known of one host or wildcard.
type hostState struct {
	key routing.HostKey
	// claims are oldest first.
	claims []*hostClaim
	record ownerRecord
	// owner was decided by the last commit.
	owner hostOwner
	dirty bool
}

func (s *hostState) Key() routing.HostKey { return s.key }

// hostOwner is whose a host is, and why. Its zero value is nobody.
type hostOwner struct {
	namespace string
	// source is the host or wildcard whose claim or record decided. It is nil if the administrator did.
	source *hostState
	// oldest is the claim that decided, if no record did.
	oldest *hostClaim
	use    hostUse
	held   bool
}

func (h *hostOwners) init(options Options) {
	h.options, h.held = options, map[string]map[*hostState]bool{}
	if options.Trusted.All() {
		return
	}
	// An assigned host is its owner's before any object names it.
	for host := range options.AssignedHosts {
		h.markDirty(h.stateOf(routing.KeyOfHost(routing.Public, host)))
	}
}

func (h *hostOwners) stateOf(key routing.HostKey) *hostState {
	state := h.byKey.Get(key)
	if state == nil {
		state = &hostState{key: key}
		h.byKey.Put(state)
	}
	return state
}

func (h *hostOwners) markDirty(state *hostState) {
	if !state.dirty {
		state.dirty = true
		h.dirty = append(h.dirty, state)
	}
}

// decide says whose a host is. The administrator comes first, then the namespace that has it already, then the oldest object.
func (h *hostOwners) decide(key routing.HostKey) hostOwner {
	if !key.HasOwner() || h.options.Trusted.All() {
		return hostOwner{}
	}
	if namespace := h.options.AssignedHosts.OwnerOf(key.Host()); namespace != "" {
		return hostOwner{namespace: namespace, use: ownsDeep}
	}
	for state, needed := range h.covering(key) {
		if record := &state.record; record.isOwn() && record.use >= needed {
			return hostOwner{namespace: record.namespace, source: state, use: record.use, held: record.isHeld()}
		}
	}
	var oldest *hostClaim
	for state, needed := range h.covering(key) {
		first := state.firstOwning()
		if first == nil || first.use < needed || state.record.isOwn() {
			continue
		}
		if oldest == nil || report.CompareAge(first.owner, oldest.owner) < 0 {
			oldest = first
		}
	}
	if oldest == nil {
		return hostOwner{}
	}
	return hostOwner{namespace: oldest.owner.Namespace, source: oldest.host, oldest: oldest, use: oldest.use}
}

// covering yields the host and then each wider wildcard, with the use that it needs in order to own the host.
// A wildcard counts because a narrower host would take its requests.
func (h *hostOwners) covering(key routing.HostKey) iter.Seq2[*hostState, hostUse] {
	return func(yield func(*hostState, hostUse) bool) {
		if own := h.byKey.Get(key); own != nil && !yield(own, owns) {
			return
		}
		for name, deep := range routing.CoveringNames(key.Name) {
			wider := h.byKey.Get(routing.HostKey{Scope: key.Scope, Name: name})
			if wider == nil || name == key.Name {
				continue
			}
			needed := owns
			if deep || key.IsWildcard() {
				needed = ownsDeep
			}
			if !yield(wider, needed) {
				return
			}
		}
	}
}

// firstOwning is the oldest claim that would own the host, or nil.
func (s *hostState) firstOwning() *hostClaim {
	for _, claim := range s.claims {
		if claim.use >= owns {
			return claim
		}
	}
	return nil
}

// useBy is the most that a namespace's objects make of the host, or zero.
func (s *hostState) useBy(namespace string) (use hostUse) {
	for _, claim := range s.claims {
		if claim.owner.Namespace == namespace {
			use = max(use, claim.use)
		}
		if use >= owns && !s.key.IsWildcard() {
			return owns
		}
	}
	return use
}

// settleHostOwners publishes each host's owner, and has the objects that claim a host whose owner changed entered anew.
func (m *Model[P]) settleHostOwners() {
	h := &m.hostOwners
	for _, state := range h.dirty {
		h.followClaims(state)
	}
	h.markNarrowerHosts()
	if h.keeping {
		h.recordOwners(h.dirty)
	}
	for _, state := range h.dirty {
		previous, next := state.owner, h.decide(state.key)
		state.owner, state.dirty = next, false
		if previous.namespace != next.namespace || previous.source != next.source || previous.held != next.held {
			for _, claim := range state.claims {
				m.enterLater(m.objects.Get(claim.owner.ID))
			}
		}
		published := publishedOwner{namespace: next.namespace, deep: next.use == ownsDeep}
		if h.isUnused(state) {
			h.byKey.Delete(state.key)
			published = publishedOwner{}
		}
		if published != m.table.owners.get(state.key) {
			m.table.owners.set(state.key, published)
			m.change.OnlyEndpoints = false
		}
	}
	h.dirty = nil
}

// publishedOwner is what requests need of a hostOwner.
type publishedOwner struct {
	namespace string
	deep      bool
}

func (h *hostOwners) isUnused(state *hostState) bool {
	return len(state.claims) == 0 && state.record.namespace == "" && h.options.AssignedHosts[state.key.Host()] == ""
}

// markNarrowerHosts walks all hosts, but only in the rare commit in which a wildcard's owner changes.
func (h *hostOwners) markNarrowerHosts() {
	changed := map[routing.HostKey]bool{}
	for _, state := range h.dirty {
		if state.key.IsWildcard() && state.owner != h.decide(state.key) {
			changed[state.key] = true
		}
	}
	if len(changed) == 0 {
		return
	}
	for state := range h.byKey.Values() {
		for name := range routing.CoveringNames(state.key.Name) {
			if changed[routing.HostKey{Scope: state.key.Scope, Name: name}] {
				h.markDirty(state)
			}
		}
	}
}

// foreignOwner returns the host's owner, if the object may add nothing to that owner's hosts.
func (m *Model[P]) foreignOwner(o *object[P], key routing.HostKey) (owner hostOwner, foreign bool) {
	owner = m.hostOwners.decide(key)
	return owner, owner.namespace != "" && !m.options.Trusted.Allows(o.owner.Namespace, owner.namespace)
}

// mayUse is false, with a finding, for a host that belongs to another namespace.
func (m *Model[P]) mayUse(o *object[P], scope routing.Scope, host, field string) bool {
	key := routing.KeyOfHost(scope, host)
	owner, foreign := m.foreignOwner(o, key)
	if !foreign {
		return true
	}
	finding := report.Refusef(ReasonHostTaken, field, "%s belongs to %s, so this object adds nothing to it", key, owner.describe(key))
	if slices.ContainsFunc(o.findings, func(f report.Finding) bool { return f.Message == finding.Message }) {
		return false
	}
	first := "use another host"
	if owner.held {
		first = "wait until it is free"
	}
	o.findings.Add(finding.Fix("%s, or %s, or to hand the host over with --host-owners", first, tenancy.Remedy(o.owner.Namespace)))
	return false
}

// describe names the owner of key, and says why it is the owner where that is not plain.
func (o hostOwner) describe(key routing.HostKey) string {
	text := "namespace " + o.namespace
	switch {
	case o.source == nil:
		text += ", as --host-owners says"
	case o.source.key != key:
		text += ", which has the older " + o.source.key.String()
	}
	if o.held {
		text += ", for as long as --host-hold keeps it after that namespace's last object has gone"
	}
	return text
}

// OwnerOf returns the namespace that a host of the Public scope belongs to, or "".
func (m *Model[P]) OwnerOf(host string) string { return m.table.ownerOf(routing.Public, host) }

// ownerOf returns the namespace whose host or wildcard a name is, or "".
func (t *Table[P]) ownerOf(scope routing.Scope, name string) string {
	if !(routing.HostKey{Scope: scope, Name: name}).HasOwner() {
		return ""
	}
	for covering, deep := range routing.CoveringNames(name) {
		if owner := t.owners.get(routing.HostKey{Scope: scope, Name: covering}); owner.namespace != "" && (owner.deep || !deep) {
			return owner.namespace
		}
	}
	return ""
}

// MayCover reports whether a namespace's wildcard, or its rule without a host, may serve a name.
func (t *Table[P]) MayCover(namespace string, scope routing.Scope, name string) bool {
	return t.mayServeFor(namespace, t.ownerOf(scope, name))
}

func (t *Table[P]) mayServeFor(namespace, owner string) bool {
	return owner == "" || t.trusted.Allows(namespace, owner)
}

// OwnedHosts yields each host and wildcard of the Public scope that has an owner, whether or not it has routes.
func (t *Table[P]) OwnedHosts(yield func(host string) bool) {
	t.owners.entries.Range(func(stored, _ any) bool {
		key, _ := stored.(routing.HostKey)
		return key.Scope != routing.Public || yield(key.Host())
	})
}
