package routetable

import (
	"slices"

	"github.com/signalbox-dev/signalbox/internal/runtime/keyed"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// claimTable decides which claim wins each key of one sort: a path, a TLS host, a credential.
type claimTable[K, V comparable] struct {
	byKey keyed.Map[K, *claimList[K, V]]
	// A slice, because ranging over a map costs its largest size ever.
	dirty []*claimList[K, V]

	// choose picks the winner from the claims, oldest first. Nil picks the oldest.
	choose func(claims []*claim[K, V]) *claim[K, V]
	// agree reports whether a loser is served as well by the winner's value. Nil means never.
	agree func(loser, winner V) bool
	// lost describes a loss. winner is nil if nobody got the key. Nil tells nobody.
	lost func(key K, loser V, winner *report.Object) report.Finding
	// publish is told a key's value, which is zero if nobody holds it.
	publish func(key K, previous, value V)
}

// claimList is the claims on one key, oldest first.
type claimList[K, V comparable] struct {
	table  *claimTable[K, V]
	key    K
	claims []*claim[K, V]
	winner *claim[K, V]
	dirty  bool
}

func (c *claimList[K, V]) Key() K { return c.key }

type claim[K, V comparable] struct {
	list  *claimList[K, V]
	owner *report.Object
	value V
}

// anyClaim is a claim of any sort, as its owner keeps it.
type anyClaim interface {
	withdraw()
	loss() (report.Finding, bool)
}

func (l *claimTable[K, V]) enter(key K, owner *report.Object, value V) *claim[K, V] {
	c := l.byKey.Get(key)
	if c == nil {
		c = &claimList[K, V]{table: l, key: key}
		l.byKey.Put(c)
	}
	entered := &claim[K, V]{list: c, owner: owner, value: value}
	// After the owner's own claims, so that its first one wins.
	at, _ := slices.BinarySearchFunc(c.claims, owner, func(other *claim[K, V], owner *report.Object) int {
		if report.CompareAge(other.owner, owner) <= 0 {
			return -1
		}
		return 1
	})
	c.claims = slices.Insert(c.claims, at, entered)
	c.markDirty()
	return entered
}

// winner returns the claim that won the key when the table was last settled.
func (l *claimTable[K, V]) winner(key K) *claim[K, V] {
	if c := l.byKey.Get(key); c != nil {
		return c.winner
	}
	return nil
}

func (c *claimList[K, V]) markDirty() {
	if !c.dirty {
		c.dirty = true
		c.table.dirty = append(c.table.dirty, c)
	}
}

func (c *claim[K, V]) withdraw() {
	claims := c.list.claims
	first, _ := slices.BinarySearchFunc(claims, c.owner, func(other *claim[K, V], owner *report.Object) int {
		return report.CompareAge(other.owner, owner)
	})
	at := first + slices.Index(claims[first:], c)
	c.list.claims = slices.Delete(claims, at, at+1)
	c.list.markDirty()
}

func (c *claim[K, V]) loss() (report.Finding, bool) {
	l, winner := c.list.table, c.list.winner
	switch {
	case l.lost == nil || winner == c || l.agrees(c, winner):
		return report.Finding{}, false
	case winner == nil:
		return l.lost(c.list.key, c.value, nil), true
	default:
		return l.lost(c.list.key, c.value, winner.owner), true
	}
}

func (l *claimTable[K, V]) agrees(a, b *claim[K, V]) bool {
	return a != nil && b != nil && l.agree != nil && l.agree(a.value, b.value)
}

func (c *claim[K, V]) valueOrZero() (value V) {
	if c != nil {
		value = c.value
	}
	return value
}

// settle publishes the keys whose winner changed, and names the owners whose losses may differ now.
func (l *claimTable[K, V]) settle(affected func(report.ID)) {
	for _, c := range l.dirty {
		c.dirty = false
		previous := c.winner
		switch {
		case len(c.claims) == 0:
			c.winner = nil
			l.byKey.Delete(c.key)
		case l.choose != nil:
			c.winner = l.choose(c.claims)
		default:
			c.winner = c.claims[0]
		}
		if c.winner == previous {
			continue
		}
		l.publish(c.key, previous.valueOrZero(), c.winner.valueOrZero())
		if l.agrees(previous, c.winner) && previous.owner.ID == c.winner.owner.ID {
			continue
		}
		for _, other := range c.claims {
			affected(other.owner.ID)
		}
	}
	l.dirty = nil
}
