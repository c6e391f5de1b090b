package routetable

import (
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// pathNode is an immutable radix tree of a host's routes, keyed by their stems.
// A change copies one branch, however many paths the host has.
type pathNode[P any] struct {
	label string
	// entries are in order of precedence.
	entries  []*RouteEntry[P]
	children []*pathNode[P]
}

// best returns the matching route of highest precedence.
func (n *pathNode[P]) best(path string, text *routing.PathText, r *routing.Request, deep bool) *RouteEntry[P] {
	if n == nil || len(path) < len(n.label) {
		return nil
	}
	for i := range len(n.label) {
		if routing.LowerByte(path[i]) != n.label[i] {
			return nil
		}
	}
	var best *RouteEntry[P]
	if rest := path[len(n.label):]; rest != "" {
		if i := n.childAt(routing.LowerByte(rest[0])); i >= 0 {
			best = n.children[i].best(rest, text, r, deep)
		}
	}
	for _, entry := range n.entries {
		match := &entry.Spec.Match
		if entry.dormant || deep && !match.DeepWildcard || !text.Holds(match.Path.Literal) {
			continue
		}
		if best != nil && best.Precedence(entry) < 0 {
			break
		}
		if match.Mismatch(r) == "" {
			return entry
		}
	}
	return best
}

func (n *pathNode[P]) childAt(first byte) int {
	for i, child := range n.children {
		if child.label[0] == first {
			return i
		}
	}
	return -1
}

// swap returns the tree with added in place of removed, either of which may be nil.
func (n *pathNode[P]) swap(stem string, removed, added *RouteEntry[P]) *pathNode[P] {
	next := pathNode[P]{label: stem}
	if n != nil {
		next = *n
	}
	shared := 0
	for shared < len(stem) && shared < len(next.label) && stem[shared] == next.label[shared] {
		shared++
	}
	if shared < len(next.label) {
		lower := next
		lower.label = next.label[shared:]
		next = pathNode[P]{label: stem[:shared], children: []*pathNode[P]{&lower}}
	}
	if rest := stem[shared:]; rest == "" {
		next.entries = swapEntry(next.entries, removed, added)
	} else {
		var child *pathNode[P]
		next.children = slices.Clone(next.children)
		if i := next.childAt(rest[0]); i >= 0 {
			child = next.children[i]
			next.children = slices.Delete(next.children, i, i+1)
		}
		child = child.swap(rest, removed, added)
		if child != nil {
			next.children = append(next.children, child)
		}
	}
	return next.compact()
}

func (n *pathNode[P]) compact() *pathNode[P] {
	switch {
	case len(n.entries) > 0 || len(n.children) > 1:
		return n
	case len(n.children) == 0:
		return nil
	default:
		merged := *n.children[0]
		merged.label = n.label + merged.label
		return &merged
	}
}

func swapEntry[P any](entries []*RouteEntry[P], removed, added *RouteEntry[P]) []*RouteEntry[P] {
	// By Spec, since an entry with a canary is a copy.
	entries = slices.DeleteFunc(slices.Clone(entries), func(e *RouteEntry[P]) bool { return removed != nil && e.written().Spec == removed.Spec })
	if added == nil {
		return entries
	}
	at, _ := slices.BinarySearchFunc(entries, added, (*RouteEntry[P]).Precedence)
	return slices.Insert(entries, at, added)
}

func (n *pathNode[P]) walk(yield func(*RouteEntry[P]) bool) bool {
	if n == nil {
		return true
	}
	for _, entry := range n.entries {
		if !yield(entry) {
			return false
		}
	}
	for _, child := range n.children {
		if !child.walk(yield) {
			return false
		}
	}
	return true
}
