// Package steps is the stage between matching and the backend. It has one step for each job, whether an
// annotation, a Kong plugin or a Gateway API filter asks for it. A step is built once, from its settings.
package steps

import (
	"fmt"
	"net/http"
	"reflect"
	"weak"

	"github.com/signalbox-dev/signalbox/internal/intern"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Step acts on a request. It returns nil to pass it on, or else the answer. Through [exchange.Exchange.OnResponse]
// it can edit the response or wrap its body, and through [exchange.Exchange.OnDone] see the finished exchange.
type Step interface {
	Run(x *exchange.Exchange) *http.Response
}

// Func is a Step.
type Func func(x *exchange.Exchange) *http.Response

// Run implements [Step].
func (f Func) Run(x *exchange.Exchange) *http.Response { return f(x) }

// Link is a step in a chain.
type Link struct {
	Step
	// Always runs the step even after an earlier one has answered, so that it sees that answer. Its own is dropped then.
	Always bool
}

// Continue returns the response so far, which may be nil, or else the step's.
func (l Link) Continue(x *exchange.Exchange, response *http.Response) *http.Response {
	if response == nil {
		return l.Run(x)
	}
	if l.Always {
		l.Run(x)
	}
	return response
}

// Chain is steps in the order in which they see the request. They see the response in reverse.
type Chain []Link

// Continue returns the response so far, which may be nil, or else the first answer of a step, or nil.
func (c Chain) Continue(x *exchange.Exchange, response *http.Response) *http.Response {
	for _, link := range c {
		response = link.Continue(x, response)
	}
	return response
}

// Early is a step that comes before all others of its route, wherever it is listed.
type Early interface{ early() }

// Rewriter is a step that may change the backend's host or target, and has no effect beyond the request. `signalbox explain` runs it.
type Rewriter interface{ rewrites() }

// builders has an entry for each type of settings. Each step's file adds its own.
var builders = map[reflect.Type]func(routing.Filter, *Site) (Step, error){}

// define says how a step is built from its settings. An error closes the route.
func define[F routing.Filter](build func(F, *Site) (Step, error)) struct{} {
	builders[reflect.TypeFor[F]()] = func(spec routing.Filter, site *Site) (Step, error) {
		typed, _ := spec.(F)
		return build(typed, site)
	}
	return struct{}{}
}

// defineShared is define for settings that may be large, and that many routes may point to. Those routes get one step.
func defineShared[F interface {
	comparable
	routing.Filter
}](build func(F, *Site) (Step, error)) struct{} {
	type key struct {
		spec F
		// services is weak, since they lead to the routes, which would then never be freed.
		services weak.Pointer[Services]
		// hasHost is all that a step may ask of its route while it is built.
		hasHost bool
	}
	var built intern.Table[key, sharedStep]
	return define(func(spec F, site *Site) (Step, error) {
		hasHost := site.Route != nil && site.Route.Host != ""
		step, err := built.Get(key{spec, weak.Make(site.Services), hasHost}, func() (*sharedStep, error) {
			own := &Site{Services: site.Services, Route: site.Route}
			step, err := build(spec, own)
			return &sharedStep{Step: step, holders: own.Holders}, err
		})
		if err != nil {
			return nil, err
		}
		// As a holder, the route also keeps the step in the table.
		site.Holders = append(site.Holders, step)
		return step.Step, nil
	})
}

// sharedStep is a step with all that it needs held.
type sharedStep struct {
	Step
	holders []routing.Holder
	// routes counts those that hold the step. Only the Model's goroutine uses it.
	routes int
}

// Hold implements [routing.Holder].
func (s *sharedStep) Hold() {
	s.routes++
	if s.routes == 1 {
		for _, holder := range s.holders {
			holder.Hold()
		}
	}
}

// Release implements [routing.Holder].
func (s *sharedStep) Release() {
	s.routes--
	if s.routes == 0 {
		for _, holder := range s.holders {
			holder.Release()
		}
	}
}

// refuse answers with the message, or without one with the dialect's page.
func refuse(x *exchange.Exchange, status int, message routing.Template) *http.Response {
	if len(message) == 0 {
		return answer.Error(x, status)
	}
	return answer.Message(x, status, message.Expand(&x.Values))
}

// checkStatus lets zero stand for the step's default.
func checkStatus(status int) error {
	if status != 0 && !answer.ValidStatus(status) {
		return fmt.Errorf("%d is not the status of a final response", status)
	}
	return nil
}
