package mirror

import (
	"cmp"
	"maps"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Cost is something that an object's translation needs. Objects of one namespace that have an equal Key pay for it once.
type Cost struct {
	// Key is comparable.
	Key    any
	Amount int
}

// Admit reports whether an object's costs fit in its namespace's share, which is limit. Older objects
// come first, so that every replica refuses the same ones. The translation runs again when the answer changes.
// A translation that asks twice gives each question its own purpose.
func Admit(memo read.Memo, owner report.Object, purpose string, costs []Cost, limit int) bool {
	e, ok := memo.(*Engine)
	if !ok {
		return true
	}
	s := e.shares[owner.Namespace]
	if s == nil {
		s = &share{engine: e, namespace: owner.Namespace, claims: map[claimKey]*claim{}, wanted: tally{users: map[Cost]int{}}}
		e.shares[owner.Namespace] = s
	}
	s.limit = limit
	c := s.claimOf(owner, purpose)
	if !slices.Equal(c.costs, costs) || !c.owner.Created.Equal(owner.Created) {
		s.wanted.add(c.costs, -1)
		s.wanted.add(costs, 1)
		c.owner, c.costs = owner, costs
		s.decide(c)
	}
	c.topic.read(e, store.Reads{})
	return c.admitted
}

// share is what one namespace's objects ask for. Only the Engine's goroutine uses it.
type share struct {
	engine    *Engine
	namespace string
	limit     int
	claims    map[claimKey]*claim
	// wanted counts all claims, refused or not.
	wanted     tally
	anyRefused bool
}

type claimKey struct {
	owner   report.ID
	purpose string
}

type claim struct {
	owner    report.Object
	purpose  string
	costs    []Cost
	admitted bool
	topic    sharedTopic
}

func (s *share) claimOf(owner report.Object, purpose string) *claim {
	key := claimKey{owner.ID, purpose}
	c := s.claims[key]
	if c != nil {
		return c
	}
	c = &claim{owner: owner, purpose: purpose, admitted: true}
	c.topic.init(s.engine, func() {
		delete(s.claims, key)
		s.wanted.add(c.costs, -1)
		s.decide(nil)
		if len(s.claims) == 0 {
			delete(s.engine.shares, s.namespace)
		}
	})
	s.claims[key] = c
	return c
}

// decide wakes the objects whose answer changes, except the one that is asking.
func (s *share) decide(asking *claim) {
	if s.wanted.total <= s.limit && !s.anyRefused {
		return
	}
	s.anyRefused = false
	granted := tally{users: map[Cost]int{}}
	for _, c := range slices.SortedFunc(maps.Values(s.claims), compareClaims) {
		granted.add(c.costs, 1)
		fits := granted.total <= s.limit
		if !fits {
			granted.add(c.costs, -1)
			s.anyRefused = true
		}
		if fits != c.admitted && c != asking {
			s.engine.rt.Store.Changed(&c.topic.Topic)
		}
		c.admitted = fits
	}
}

func compareClaims(a, b *claim) int {
	return cmp.Or(report.CompareAge(&a.owner, &b.owner), cmp.Compare(a.purpose, b.purpose))
}

// tally adds up costs, each once however many claims have it.
type tally struct {
	users map[Cost]int
	total int
}

func (t *tally) add(costs []Cost, change int) {
	for _, cost := range costs {
		before := t.users[cost]
		after := before + change
		switch {
		case before == 0:
			t.total += cost.Amount
		case after == 0:
			t.total -= cost.Amount
			delete(t.users, cost)
			continue
		}
		t.users[cost] = after
	}
}
