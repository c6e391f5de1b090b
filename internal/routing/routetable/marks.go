package routetable

import (
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// markCounts counts the objects that carry each mark, and knows who observes it.
type markCounts struct {
	deltas    map[routing.Mark]int
	observers map[routing.Mark][]report.ID
}

func (c *markCounts) add(id report.ID, marks, observed []routing.Mark) {
	c.shift(marks, 1)
	for _, mark := range observed {
		if c.observers == nil {
			c.observers = map[routing.Mark][]report.ID{}
		}
		c.observers[mark] = append(c.observers[mark], id)
	}
}

func (c *markCounts) remove(id report.ID, marks, observed []routing.Mark) {
	c.shift(marks, -1)
	for _, mark := range observed {
		c.observers[mark] = slices.DeleteFunc(c.observers[mark], func(other report.ID) bool { return other == id })
		if len(c.observers[mark]) == 0 {
			delete(c.observers, mark)
		}
	}
}

func (c *markCounts) shift(marks []routing.Mark, by int) {
	for _, mark := range marks {
		if c.deltas == nil {
			c.deltas = map[routing.Mark]int{}
		}
		c.deltas[mark] += by
	}
}

func (c *markCounts) settle(counts *syncMap[routing.Mark, int], affected func(report.ID)) {
	for mark, delta := range c.deltas {
		if delta == 0 {
			continue
		}
		counts.set(mark, counts.get(mark)+delta)
		for _, id := range c.observers[mark] {
			affected(id)
		}
	}
	c.deltas = nil
}
