package plugins

import (
	"slices"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
)

// plan is the step that runs a Choice. It is worked out anew only for a consumer that has plugins of its own.
type plan struct {
	choice Choice
	chosen Set
}

// Link works out the plugins' order for the configuration as it is now.
// Unlike other steps, they see the response in the same order as the request.
func (c Choice) Link() pipeline.Link {
	if c.Closed() != "" {
		return pipeline.Link{Step: pipeline.Func(steps.Unavailable)}
	}
	p := &plan{choice: c, chosen: c.chosen(nil)}
	return pipeline.Link{Step: p, AfterAnswer: func(x *exchange.Exchange) { p.run(x, true) }}
}

func (p *plan) Run(x *exchange.Exchange) exchange.Result { return p.run(x, false) }

// run gives only those that see every response their turn once the request is answered.
func (p *plan) run(x *exchange.Exchange, answered bool) (result exchange.Result) {
	defer x.ReverseEditsSince(x.Edits())
	remaining := p.chosen
	var own Set
	for len(remaining) > 0 {
		i := remaining[0]
		remaining = remaining[1:]
		if !answered {
			result = i.link.Run(x)
			i.link.NoteAnswer(x, result)
			answered = !result.Continues()
		} else if i.link.AfterAnswer != nil {
			i.link.AfterAnswer(x)
		}

		// A consumer's own plugins count from the moment that it is known.
		consumer, known := x.Consumer.(*Consumer)
		kindIsOver := len(remaining) == 0 || remaining[0].kind != i.kind
		if !known || !kindIsOver || slices.Equal(consumer.plugins, own) {
			continue
		}
		own = consumer.plugins
		choice := p.choice
		choice.own = own
		remaining = choice.chosen(i.kind)
		if !answered && choice.consumerClosed() {
			result = steps.Unavailable(x)
			answered = true
		}
	}
	return result
}

// Observe lets the logs and metrics among global plugins see a request that has no route.
func (s Set) Observe(x *exchange.Exchange) {
	for _, i := range s {
		if i.http && i.closed == "" && i.spec.OnlyObserves() {
			i.link.Run(x)
		}
	}
}
