// Package firewall takes a request and its response through ModSecurity rules, within the proxy's budgets.
package firewall

import (
	"cmp"
	"net/http"

	"github.com/corazawaf/coraza/v3/types"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/seclang"
)

// Inspection is one exchange's way through the rules.
type Inspection struct {
	x     *exchange.Exchange
	rules *seclang.RuleSet
	// tx is nil after End.
	tx    *seclang.Transaction
	turns turns
	// memory and disk are what Coraza's copies take.
	memory int64
	disk   budget.Account
	// abandoned is true once rules have been stopped half-way.
	abandoned bool
}

// Begin returns an inspection, which the caller must end.
func Begin(x *exchange.Exchange, waf *seclang.WAF, rules *seclang.RuleSet, id string) *Inspection {
	i := &Inspection{x: x, rules: rules, tx: waf.Begin(id, rules.Exclusions)}
	i.turns.x, i.turns.betweenTurns = x, i.tx.Shrink
	i.disk.From, i.disk.Owner = x.Budgets.Disk, x.Spender()
	return i
}

// End frees all that the inspection holds. It may be called again.
func (i *Inspection) End() {
	if i.tx == nil {
		return
	}
	if !i.abandoned && !i.tx.IsRuleEngineOff() {
		_ = i.evaluate(func() error { // The verdict has been given, whatever becomes of the logging rules.
			i.tx.ProcessLogging()
			return nil
		})
	}
	i.tx.Shrink()
	_ = i.tx.Close()
	i.tx = nil
	i.x.ReturnMemory(i.memory)
	i.disk.Close()
}

// evaluate runs rules in turns with other requests, and stops them if the client leaves.
func (i *Inspection) evaluate(process func() error) error {
	defer i.turns.end()
	err := i.tx.Evaluate(i.turns.checkpoint, process)
	i.abandoned = i.abandoned || err != nil
	return err
}

// verdict returns nil to let a message pass. err is why some of it was not examined: rules that block then refuse it with status.
func (i *Inspection) verdict(err error, status int) *message.Response {
	if err != nil && !i.tx.IsInterrupted() {
		i.tx.Refuse(status)
	}
	if !i.tx.IsInterrupted() {
		return nil
	}
	i.x.NoteCause(cmp.Or(exchange.CauseOfBodyError(err), exchange.GuardRefused))
	return interrupt(i.x, i.tx.Interruption())
}

func interrupt(x *exchange.Exchange, how *types.Interruption) *message.Response {
	if how.Action == "redirect" && how.Status/100 == 3 {
		return answer.Redirect(how.Status, routing.HeaderText(how.Data))
	}
	if how.Status < http.StatusBadRequest || !answer.ValidStatus(how.Status) {
		return answer.Error(x, http.StatusForbidden)
	}
	return answer.Error(x, how.Status)
}
