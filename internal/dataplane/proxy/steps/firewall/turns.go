package firewall

import (
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

// turnLength is how long rules run before other requests get the processor.
const turnLength = 10 * time.Millisecond

// turns keeps an inspection within the budget for processor time.
type turns struct {
	x *exchange.Exchange
	// betweenTurns frees what need not be kept while waiting.
	betweenTurns func()
	// long is true of an inspection that needs more than one turn. Such ones never delay the others.
	long bool

	// endTurn is nil outside a turn.
	endTurn func()
	timer   *time.Timer
	isOver  atomic.Bool
}

// checkpoint returns when the inspection may go on. It is called very often.
func (t *turns) checkpoint() error {
	if t.endTurn != nil && !t.isOver.Load() {
		return nil
	}
	if t.endTurn != nil {
		t.long = true
		t.betweenTurns()
		t.end()
	}
	share := t.x.Budgets.ShortInspection
	if t.long {
		share = t.x.Budgets.LongInspection
	}
	endTurn, err := t.x.AwaitTurn(share)
	if err != nil {
		return err
	}
	t.endTurn = endTurn
	t.isOver.Store(false)
	t.timer = time.AfterFunc(turnLength, func() { t.isOver.Store(true) })
	return nil
}

func (t *turns) end() {
	if t.endTurn != nil {
		t.timer.Stop()
		t.endTurn()
		t.endTurn = nil
	}
}
