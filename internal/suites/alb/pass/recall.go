package pass

import (
	"errors"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
)

// Some reads take a call for each rule, target group or certificate. A pass
// repeats only the oldest few of them and recalls the rest, so its calls do not
// grow with the group. Nothing is ever changed on the strength of a recalled read.

// Rereads is how many calls of each such kind a pass repeats.
const Rereads = 5

// ErrRecalled ends a pass that has found something to change, so that it starts again and reads everything.
var ErrRecalled = errors.New("a change needs fresh reads")

// Recent is a map that knows which entries were written longest ago.
type Recent[V any] struct {
	values map[string]V
	order  []string
}

// Put makes an entry the newest.
func (r *Recent[V]) Put(key string, value V) {
	if r.values == nil {
		r.values = map[string]V{}
	}
	if _, known := r.values[key]; known {
		r.order = lists.Without(r.order, []string{key})
	}
	r.values[key] = value
	r.order = append(r.order, key)
}

// DropOldest forgets the entries that were written longest ago.
func (r *Recent[V]) DropOldest(count int) {
	count = min(count, len(r.order))
	for _, key := range r.order[:count] {
		delete(r.values, key)
	}
	r.order = r.order[count:]
}

// Recall returns an entry unless the pass must read afresh. A pass that has been given one can change nothing.
func (r *Recent[V]) Recall(p *Pass, key string) (value V, ok bool) {
	if !p.Fresh {
		value, ok = r.values[key]
		p.recalled = p.recalled || ok
	}
	return value, ok
}
