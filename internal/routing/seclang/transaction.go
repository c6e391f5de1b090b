package seclang

import (
	"io"
	"regexp"

	"github.com/corazawaf/coraza/v3/debuglog"
	"github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"
	"github.com/corazawaf/coraza/v3/types"
	"github.com/corazawaf/coraza/v3/types/variables"
)

// Transaction is one request's way through the rules.
type Transaction struct {
	types.Transaction
	state       transactionState
	checkpoints *checkpoints
}

// transactionState is what Coraza's transactions can do, beyond their public interface.
type transactionState interface {
	plugintypes.TransactionState
	RemoveRuleByID(id int)
	RemoveRuleTargetByID(id int, variable variables.RuleVariable, name string, pattern *regexp.Regexp)
}

// Begin returns a transaction, which the caller must close.
func (w *WAF) Begin(id string, exclusions []Exclusion) *Transaction {
	tx := &Transaction{Transaction: w.engine.NewTransactionWithID(id)}
	tx.state, _ = tx.Transaction.(transactionState)
	tx.checkpoints, _ = tx.state.DebugLogger().(*checkpoints)
	for i := range exclusions {
		for _, rule := range w.rules {
			if exclusions[i].isFor(rule) {
				tx.exclude(rule.ID(), exclusions[i].targets)
			}
		}
	}
	return tx
}

func (tx *Transaction) exclude(id int, targets []target) {
	if len(targets) == 0 {
		tx.state.RemoveRuleByID(id)
	}
	for _, t := range targets {
		tx.state.RemoveRuleTargetByID(id, t.variable, t.name, t.pattern)
	}
}

// Refuse interrupts the transaction, unless its rules only log.
func (tx *Transaction) Refuse(status int) {
	tx.state.Interrupt(&types.Interruption{Status: status, Action: "deny"})
}

// BodyProcessor is how the request's body will be parsed, such as MULTIPART. It is empty if no rule has chosen.
func (tx *Transaction) BodyProcessor() string {
	return tx.state.Variables().RequestBodyProcessor().Get()
}

// Shrink frees what the transaction has kept only to save time.
func (tx *Transaction) Shrink() { forgetTransformations(tx.Transaction) }

// stopped carries the error of a checkpoint out of Coraza, which has no other way to stop.
type stopped struct{ err error }

// Evaluate calls process, which runs rules, and calls checkpoint before each rule looks at each value.
// If that fails, process is abandoned, and the transaction is only fit to be closed.
func (tx *Transaction) Evaluate(checkpoint func() error, process func() error) (err error) {
	tx.checkpoints.call = checkpoint
	defer func() {
		tx.checkpoints.call = nil
		switch cause := recover().(type) {
		case nil:
		case stopped:
			err = cause.err
		default:
			panic(cause)
		}
	}()
	return process()
}

// checkpoints stands in for a debug log, since that is the one thing that Coraza calls between any two comparisons.
type checkpoints struct {
	// ofTransaction is false for an engine's own log, from which each transaction's is made.
	ofTransaction bool
	call          func() error
}

var noEvent = debuglog.Noop().Debug()

func (c *checkpoints) Debug() debuglog.Event {
	if c.call != nil {
		if err := c.call(); err != nil {
			panic(stopped{err})
		}
	}
	return noEvent
}

func (c *checkpoints) With(...debuglog.ContextField) debuglog.Logger {
	if c.ofTransaction {
		return c
	}
	return &checkpoints{ofTransaction: true}
}

func (c *checkpoints) WithOutput(io.Writer) debuglog.Logger     { return c }
func (c *checkpoints) WithLevel(debuglog.Level) debuglog.Logger { return c }
func (*checkpoints) Trace() debuglog.Event                      { return noEvent }
func (*checkpoints) Info() debuglog.Event                       { return noEvent }
func (*checkpoints) Warn() debuglog.Event                       { return noEvent }
func (*checkpoints) Error() debuglog.Event                      { return noEvent }
