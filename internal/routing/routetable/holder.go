package routetable

import (
	"github.com/signalbox-dev/signalbox/internal/routing"
)

func moveHold[S, P any](previous, next *Entry[S, P]) {
	if next != nil {
		if holder, ok := any(next.Program).(routing.Holder); ok {
			holder.Hold()
		}
	}
	if previous != nil {
		if holder, ok := any(previous.Program).(routing.Holder); ok {
			holder.Release()
		}
	}
}

func (e *RouteEntry[P]) entryOrNil() *Entry[routing.Route, P] {
	if e == nil {
		return nil
	}
	return &e.Entry
}
