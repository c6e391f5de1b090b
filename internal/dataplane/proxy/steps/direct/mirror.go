package direct

import (
	"context"
	"io"
	"math/rand/v2"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// A copy is dropped if it would pass one of these bounds.
const (
	maxMirrorBody     = payload.MaxCopiedBody
	maxMirrorsAtOnce  = 400
	maxMirrorDuration = 30 * time.Second
)

var _ = steps.Define(func(spec *filterspec.Mirror, site *steps.Site) (pipeline.Step, error) {
	target, err := site.SideBackend(&spec.Backend)
	count := steps.Share(site, struct{}{}, func(context.Context) (mirrorCount, error) {
		return mirrorCount{budget.NewBytes(maxMirrorsAtOnce)}, nil
	})
	return &mirror{site.Tasks, count, spec.Share, spec.NoBody, target}, err
})

// mirrorCount is the copies in flight, of all mirrors.
type mirrorCount struct{ *budget.Bytes }

type mirror struct {
	tasks   *shared.Tasks
	count   *steps.Ref[mirrorCount]
	share   float64
	noBody  bool
	backend steps.SideBackend
}

// Run copies the request as it is here, and sends the copy once the request has passed every guard.
func (m *mirror) Run(x *exchange.Exchange) exchange.Result {
	if rand.Float64() >= m.share || x.Out.Upgrade || x.MayLoop() {
		return exchange.Continue()
	}
	fork := x.Fork()
	x.BeforeBackend(func() *message.Response {
		m.sendWithBody(x, fork)
		return nil
	})
	return exchange.Continue()
}

func (m *mirror) sendWithBody(x, fork *exchange.Exchange) {
	switch {
	case m.noBody:
		m.send(fork, nil)
	case x.Out.Length > maxMirrorBody || len(x.Out.Held) > maxMirrorBody:
	case x.Out.Rest == nil:
		m.send(fork, x.Out.Held)
	default:
		x.Out.Rest = payload.CopyWhileReading(x, x.Out.Held, x.Out.Rest, func(body []byte) { m.send(fork, body) })
	}
}

func (m *mirror) send(fork *exchange.Exchange, body []byte) {
	// The copy outlives the request, and with it the request's claim on memory.
	memory := &budget.Account{From: fork.Budgets.Memory, Owner: fork.Spender()}
	place := &budget.Account{From: m.count.MustGet(fork).Bytes, Owner: fork.Spender()}
	release := func() {
		memory.Close()
		place.Close()
	}
	hasRoom := place.Take(1, budget.High) && (len(body) == 0 || memory.Take(int64(cap(body)), budget.Low))
	if !hasRoom {
		release()
		return
	}
	started := m.tasks.Start(func(ctx context.Context) {
		defer release()
		ctx, cancel := context.WithTimeout(ctx, maxMirrorDuration)
		defer cancel()
		defer fork.Done()
		fork.Context = ctx
		fork.SetRequestBody(body)
		response := m.backend(fork)
		_, _ = io.CopyN(io.Discard, response.Body, maxMirrorBody)
		_ = response.Body.Close()
	})
	if !started {
		release()
	}
}

func (*mirror) Phase() pipeline.Phase { return pipeline.PreContent }
