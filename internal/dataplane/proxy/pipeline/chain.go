package pipeline

import (
	"cmp"
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

// Link is a step in a chain.
type Link struct {
	Step
	// Name is the step's in explanations. One without a name is left out of them.
	Name string
	// AfterAnswer, if it is set, runs in the step's place once an earlier step has answered.
	AfterAnswer func(x *exchange.Exchange)
}

// Always is the link of a step that must see every answer, such as a log. If it comes too late to answer, its result is dropped.
func Always(name string, step Step) Link {
	return Link{Step: step, Name: name, AfterAnswer: func(x *exchange.Exchange) { step.Run(x) }}
}

// NoteAnswer names the link as the cause of its result, where nothing more exact is known.
func (l *Link) NoteAnswer(x *exchange.Exchange, result exchange.Result) {
	if result.Action != exchange.Answered || x.Proxied {
		return
	}
	status := result.Response.StatusCode
	_, isGuard := l.Step.(GuardStep)
	switch {
	case x.Failed:
		x.NoteCause(exchange.MatchTooCostly)
	case isGuard:
		x.NoteCause(exchange.GuardRefused)
	case status >= http.StatusBadRequest && !x.FromScript:
		x.NoteCause(exchange.StepFailed)
	default:
		x.NoteCause(exchange.StepAnswered)
	}
	x.Step = cmp.Or(x.Step, l.Name)
}

// Chain is steps in the order in which they see the request. They see the response in reverse.
type Chain []Link

// Run returns the first result that does not continue.
func (c Chain) Run(x *exchange.Exchange) exchange.Result {
	for i := range c {
		result := c[i].Run(x)
		if !result.Continues() {
			c[i].NoteAnswer(x, result)
			c[i+1:].Observe(x)
			return result
		}
	}
	return exchange.Continue()
}

// Observe is Run for a request that has its answer already.
func (c Chain) Observe(x *exchange.Exchange) {
	for i := range c {
		if c[i].AfterAnswer != nil {
			c[i].AfterAnswer(x)
		}
	}
}
