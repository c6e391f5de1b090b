// Package pipeline is the order in which steps see a request: named phases, each a chain of steps. It knows no step.
package pipeline

import (
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// Step acts on a request, and says what comes next. Through [exchange.Exchange.OnResponse] it can edit
// the response or wrap its body, and through [exchange.Exchange.OnDone] see the finished exchange.
type Step interface {
	Run(x *exchange.Exchange) exchange.Result
}

// Func is a Step.
type Func func(x *exchange.Exchange) exchange.Result

// Run implements [Step].
func (f Func) Run(x *exchange.Exchange) exchange.Result { return f(x) }

// Guard restricts access. It returns nil for a request that it admits.
type Guard interface {
	Check(x *exchange.Exchange) (refusal *message.Response)
}

// GuardFunc is a Guard.
type GuardFunc func(x *exchange.Exchange) (refusal *message.Response)

// Check implements [Guard].
func (f GuardFunc) Check(x *exchange.Exchange) *message.Response { return f(x) }

// GuardStep is the Step of a Guard.
type GuardStep struct{ Guard }

// Run implements [Step].
func (g GuardStep) Run(x *exchange.Exchange) exchange.Result {
	if refusal := g.Check(x); refusal != nil {
		return exchange.Answer(refusal)
	}
	return exchange.Continue()
}

// Rewriter is a step that may change the backend's host or target, and has no effect beyond the request. `signalbox explain` runs it.
type Rewriter interface{ OnlyRewrites() }
