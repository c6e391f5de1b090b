package ingressgroup

import (
	"maps"
	"sync"
	"time"
)

// A group stays its owner's for Config.Hold after the owner's last Ingress has left, as a host does.

// Holds has the owners of the groups whose stacks were deleted within the hold. It is safe for concurrent use.
type Holds struct {
	mu     sync.Mutex
	owners map[string]ownership
}

// Remember stands in for the tags of a stack that is being deleted.
func (h *Holds) Remember(key string, o ownership) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.owners == nil {
		h.owners = map[string]ownership{}
	}
	maps.DeleteFunc(h.owners, func(_ string, o ownership) bool { return !o.IsHeld() })
	h.owners[key] = o
	if !o.IsHeld() {
		delete(h.owners, key)
	}
}

// remembered has no namespace unless the group is held.
func (h *Holds) remembered(key string) ownership {
	h.mu.Lock()
	defer h.mu.Unlock()
	if o := h.owners[key]; o.IsHeld() {
		return ownership{Namespace: o.Namespace, heldUntil: o.heldUntil}
	}
	return ownership{}
}

// IsHeld reports whether the group is still kept for an owner that has no member left.
func (o ownership) IsHeld() bool { return time.Now().Before(o.heldUntil) }
