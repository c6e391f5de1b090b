package steps

import (
	"fmt"
	"reflect"
	"weak"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/intern"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// DefineEdit is define for a step that only edits the response.
func DefineEdit[F routing.Filter](edit func(F, *exchange.Exchange, *message.Response)) struct{} {
	return Define(func(spec F, _ *Site) (pipeline.Step, error) {
		return pipeline.Func(func(x *exchange.Exchange) exchange.Result {
			x.OnResponse(func(response *message.Response) { edit(spec, x, response) })
			return exchange.Continue()
		}), nil
	})
}

// builders has an entry for each type of settings. Each step's file adds its own.
var builders = map[reflect.Type]func(routing.Filter, *Site) (pipeline.Step, error){}

// Define says how a step is built from its settings. An error closes the route.
func Define[F routing.Filter](build func(F, *Site) (pipeline.Step, error)) struct{} {
	builders[reflect.TypeFor[F]()] = func(spec routing.Filter, site *Site) (pipeline.Step, error) {
		typed, _ := spec.(F)
		return build(typed, site)
	}
	return struct{}{}
}

// DefineGuard is define for a step that restricts access.
func DefineGuard[F routing.Filter](build func(F, *Site) (pipeline.Guard, error)) struct{} {
	return Define(func(spec F, site *Site) (pipeline.Step, error) {
		guard, err := build(spec, site)
		return pipeline.GuardStep{Guard: guard}, err
	})
}

// DefineShared is define for settings that may be large, and that many routes may point to. Those routes get one step.
func DefineShared[F interface {
	comparable
	routing.Filter
}](build func(F, *Site) (pipeline.Step, error)) struct{} {
	type key struct {
		spec F
		// services is weak, since they lead to the routes, which would then never be freed.
		services weak.Pointer[Services]
		// hasHost is all that a step may ask of its route while it is built.
		hasHost bool
	}
	var built intern.Table[key, sharedStep]
	return Define(func(spec F, site *Site) (pipeline.Step, error) {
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
	pipeline.Step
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

// Refuse answers with the reason, or without one with the page of the route's style.
func Refuse(x *exchange.Exchange, status int, reason routing.Template) *message.Response {
	if len(reason) == 0 {
		return answer.Error(x, status)
	}
	return answer.Message(x, status, reason.Expand(&x.Values))
}

// CheckStatus lets zero stand for the step's default.
func CheckStatus(status int) error {
	if status != 0 && !answer.ValidStatus(status) {
		return fmt.Errorf("%d is not the status of a final response", status)
	}
	return nil
}
