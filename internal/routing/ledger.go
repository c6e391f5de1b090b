package routing

import (
	"slices"

	"github.com/signalbox-dev/signalbox/pkg/keyed"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ledger settles who holds each key of one sort: a path, a TLS host, a credential.
type ledger[K, V comparable] struct {
	contests keyed.Map[K, *contest[K, V]]
	// A slice, because ranging over a map costs its largest size ever.
	dirty []*contest[K, V]

	// choose picks the holder from the claims, oldest first. Nil picks the oldest.
	choose func(claims []*claim[K, V]) *claim[K, V]
	// agree reports whether a loser is served as well by the holder's value. Nil means never.
	agree func(loser, holder V) bool
	// lost describes a loss. holder is nil if nobody got the key. Nil tells nobody.
	lost func(key K, loser V, holder *report.Object) report.Finding
	// publish is told a key's value, which is zero if nobody holds it.
	publish func(key K, previous, value V)
}

type contest[K, V comparable] struct {
	ledger *ledger[K, V]
	key    K
	claims []*claim[K, V]
	holder *claim[K, V]
	dirty  bool
}

func (c *contest[K, V]) Key() K { return c.key }

type claim[K, V comparable] struct {
	contest *contest[K, V]
	owner   *report.Object
	value   V
}

// heldClaim is a claim of any sort, as its owner keeps it.
type heldClaim interface {
	withdraw()
	loss() (report.Finding, bool)
}

func (l *ledger[K, V]) enter(key K, owner *report.Object, value V) *claim[K, V] {
	c := l.contests.Get(key)
	if c == nil {
		c = &contest[K, V]{ledger: l, key: key}
		l.contests.Put(c)
	}
	entered := &claim[K, V]{contest: c, owner: owner, value: value}
	// After the owner's own claims, so that its first one wins.
	at, _ := slices.BinarySearchFunc(c.claims, owner, func(other *claim[K, V], owner *report.Object) int {
		if report.Seniority(other.owner, owner) <= 0 {
			return -1
		}
		return 1
	})
	c.claims = slices.Insert(c.claims, at, entered)
	c.markDirty()
	return entered
}

// holder returns the claim that held the key when the ledger was last settled.
func (l *ledger[K, V]) holder(key K) *claim[K, V] {
	if c := l.contests.Get(key); c != nil {
		return c.holder
	}
	return nil
}

func (c *contest[K, V]) markDirty() {
	if !c.dirty {
		c.dirty = true
		c.ledger.dirty = append(c.ledger.dirty, c)
	}
}

func (c *claim[K, V]) withdraw() {
	claims := c.contest.claims
	first, _ := slices.BinarySearchFunc(claims, c.owner, func(other *claim[K, V], owner *report.Object) int {
		return report.Seniority(other.owner, owner)
	})
	at := first + slices.Index(claims[first:], c)
	c.contest.claims = slices.Delete(claims, at, at+1)
	c.contest.markDirty()
}

func (c *claim[K, V]) loss() (report.Finding, bool) {
	l, holder := c.contest.ledger, c.contest.holder
	switch {
	case l.lost == nil || holder == c || l.agrees(c, holder):
		return report.Finding{}, false
	case holder == nil:
		return l.lost(c.contest.key, c.value, nil), true
	default:
		return l.lost(c.contest.key, c.value, holder.owner), true
	}
}

func (l *ledger[K, V]) agrees(a, b *claim[K, V]) bool {
	return a != nil && b != nil && l.agree != nil && l.agree(a.value, b.value)
}

func (c *claim[K, V]) valueOrZero() (value V) {
	if c != nil {
		value = c.value
	}
	return value
}

// settle publishes the keys that changed hands, and names the owners whose losses may differ now.
func (l *ledger[K, V]) settle(affected func(report.ID)) {
	for _, c := range l.dirty {
		c.dirty = false
		previous := c.holder
		switch {
		case len(c.claims) == 0:
			c.holder = nil
			l.contests.Delete(c.key)
		case l.choose != nil:
			c.holder = l.choose(c.claims)
		default:
			c.holder = c.claims[0]
		}
		if c.holder == previous {
			continue
		}
		l.publish(c.key, previous.valueOrZero(), c.holder.valueOrZero())
		if l.agrees(previous, c.holder) && previous.owner.ID == c.holder.owner.ID {
			continue
		}
		for _, other := range c.claims {
			affected(other.owner.ID)
		}
	}
	l.dirty = nil
}
