package routetable

import (
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// maxHeldHosts bounds what one namespace keeps after its objects have gone. Further hosts are free at once.
const maxHeldHosts = 10_000

// HostRecord says whose a host is, so that other replicas and later ones decide alike.
type HostRecord struct {
	Scope routing.Scope
	// Host is a name or "*.suffix".
	Host string
	// Namespace is empty if the host has become free.
	Namespace string
	// Deep is true for a wildcard that stands for any number of labels.
	Deep bool
	// Inherited is true if the namespace has the host only through a wildcard or the administrator.
	Inherited bool
	// HeldUntil is when the host becomes free, in Unix seconds. It is zero while an object of the namespace claims it.
	HeldUntil int64
}

// ownerRecord is a HostRecord without its host.
type ownerRecord struct {
	namespace string
	heldUntil int64
	use       hostUse
	inherited bool
}

// isOwn is true if the record decides by itself.
func (r *ownerRecord) isOwn() bool { return r.namespace != "" && !r.inherited }

func (r *ownerRecord) isHeld() bool { return r.heldUntil != 0 }

// KeepHosts has each host stay with its owner from now on. Until then the age of objects decides whatever no
// adopted record does, since the order in which a first list arrives means nothing. changed must not block.
func (m *Model[P]) KeepHosts(changed func(HostRecord)) {
	h := &m.hostOwners
	h.keeping, h.onRecord = true, changed
	for state := range h.byKey.Values() {
		if state.record.namespace != "" {
			changed(state.exported())
		}
		h.markDirty(state)
	}
	m.changed = true
}

// MayAdopt is false for a record whose hold has ended, or that the administrator overrules. Any goroutine may call it.
func (m *Model[P]) MayAdopt(record HostRecord) bool {
	hasEnded := record.HeldUntil != 0 && record.HeldUntil <= time.Now().Unix()
	assigned := m.options.AssignedHosts.OwnerOf(record.Host)
	overruled := assigned != "" && assigned != record.Namespace
	return !hasEnded && !overruled && routing.KeyOfHost(record.Scope, record.Host).HasOwner()
}

// AdoptHost takes over another replica's decision. One that this replica has seen before, and has moved on from,
// counts again only if its namespace claims the host.
func (m *Model[P]) AdoptHost(record HostRecord, seenBefore bool) {
	h, key := &m.hostOwners, routing.KeyOfHost(record.Scope, record.Host)
	if !m.MayAdopt(record) {
		return
	}
	state := h.stateOf(key)
	h.markDirty(state)
	m.changed = true

	adopted := ownerRecord{namespace: record.Namespace, heldUntil: record.HeldUntil, use: owns, inherited: record.Inherited}
	if record.Deep {
		adopted.use = ownsDeep
	}
	switch {
	case record.Inherited:
		if state.record.namespace != record.Namespace && h.hasWildcardOver(key, record.Namespace) {
			h.setRecord(state, adopted)
		}
	case !seenBefore && state.record.isHeld() && state.record.namespace == record.Namespace && !adopted.isHeld():
		// The other replica has yet to see the objects go.
	case !seenBefore || state.useBy(record.Namespace) >= owns:
		h.setRecord(state, adopted)
	}
}

func (h *hostOwners) hasWildcardOver(key routing.HostKey, namespace string) bool {
	for state, needed := range h.covering(key) {
		if record := &state.record; state.key != key && record.isOwn() && record.use >= needed {
			return record.namespace == namespace
		}
	}
	return false
}

// ReleaseHosts has the next commit free the hosts whose hold has ended.
func (m *Model[P]) ReleaseHosts() {
	now := time.Now().Unix()
	for _, states := range m.hostOwners.held {
		for state := range states {
			if state.record.heldUntil <= now {
				m.hostOwners.markDirty(state)
				m.changed = true
			}
		}
	}
}

// followClaims starts a host's hold when its owner's last claim goes, and ends it when one returns or the time is up.
func (h *hostOwners) followClaims(state *hostState) {
	record := state.record
	if !h.keeping || !record.isOwn() {
		return
	}
	use, now := state.useBy(record.namespace), time.Now()
	mayHold := h.options.HostHold > 0 && len(h.held[record.namespace]) < maxHeldHosts
	switch {
	case use >= owns:
		record.use, record.heldUntil = use, 0
	case record.heldUntil > now.Unix():
	case !record.isHeld() && mayHold:
		// Rounded up to a whole second.
		record.heldUntil = now.Add(h.options.HostHold).Unix() + 1
	default:
		record = h.heirOf(state)
	}
	h.setRecord(state, record)
}

// heirOf gives a freed host to a trusted namespace that serves it already, not to an older object that was refused.
func (h *hostOwners) heirOf(state *hostState) ownerRecord {
	for _, claim := range state.claims {
		if namespace := claim.owner.Namespace; claim.use >= owns && slices.Contains(h.options.Trusted, namespace) {
			return ownerRecord{namespace: namespace, use: state.useBy(namespace)}
		}
	}
	return ownerRecord{}
}

// recordOwners decides all the hosts before it records any, or a wildcard's new record would take an older, narrower host.
func (h *hostOwners) recordOwners(states []*hostState) {
	owners := make([]string, len(states))
	for i, state := range states {
		owners[i] = h.decide(state.key).namespace
	}
	for i, state := range states {
		owner := owners[i]
		use := state.useBy(owner)
		switch {
		case state.record.isOwn() && state.record.namespace == owner:
		case use >= owns:
			h.setRecord(state, ownerRecord{namespace: owner, use: use})
		case state.firstOwning() != nil:
			h.setRecord(state, ownerRecord{namespace: owner, inherited: true})
		default:
			h.setRecord(state, ownerRecord{})
		}
	}
}

func (h *hostOwners) setRecord(state *hostState, record ownerRecord) {
	previous := state.record
	if record == previous {
		return
	}
	if previous.isHeld() {
		delete(h.held[previous.namespace], state)
		if len(h.held[previous.namespace]) == 0 {
			delete(h.held, previous.namespace)
		}
	}
	if record.isHeld() {
		if h.held[record.namespace] == nil {
			h.held[record.namespace] = map[*hostState]bool{}
		}
		h.held[record.namespace][state] = true
	}
	state.record = record
	if h.keeping {
		h.onRecord(state.exported())
	}
}

func (s *hostState) exported() HostRecord {
	return HostRecord{
		Scope: s.key.Scope, Host: s.key.Host(), Namespace: s.record.namespace,
		Deep: s.record.use == ownsDeep, Inherited: s.record.inherited, HeldUntil: s.record.heldUntil,
	}
}
