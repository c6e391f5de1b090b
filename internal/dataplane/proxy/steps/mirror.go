package steps

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// A copy is dropped if it would pass one of these bounds.
const (
	maxMirrorBody     = 1 << 20
	maxMirrorsAtOnce  = 400
	maxMirrorDuration = 30 * time.Second
)

var _ = define(func(spec *routing.Mirror, site *Site) (Step, error) {
	target, err := site.sideBackend(&spec.Backend)
	count := share(site, struct{}{}, func(context.Context) (mirrorCount, error) {
		return mirrorCount{budget.NewBytes(maxMirrorsAtOnce)}, nil
	})
	return &mirror{site.Tasks, count, spec.Share, spec.NoBody, target}, err
})

// mirrorCount is the copies in flight, of all mirrors.
type mirrorCount struct{ *budget.Bytes }

type mirror struct {
	tasks   *shared.Tasks
	count   *ref[mirrorCount]
	share   float64
	noBody  bool
	backend Step
}

// Run copies the request as it is here, and sends the copy once the request has passed every guard.
func (m *mirror) Run(x *exchange.Exchange) *http.Response {
	if rand.Float64() >= m.share || x.Out.Upgrade || x.MayLoop() {
		return nil
	}
	fork := x.Fork()
	x.BeforeBackend(func() *http.Response {
		m.sendWithBody(x, fork)
		return nil
	})
	return nil
}

func (m *mirror) sendWithBody(x, fork *exchange.Exchange) {
	switch {
	case m.noBody:
		m.send(fork, nil)
	case x.Out.Length > maxMirrorBody || len(x.Out.Held) > maxMirrorBody:
	case x.Out.Rest == nil:
		m.send(fork, x.Out.Held)
	default:
		t := &tee{body: x.Out.Rest, copied: slices.Clip(x.Out.Held), whole: func(body []byte) { m.send(fork, body) }}
		t.memory.From, t.memory.Owner = x.Budgets.Memory, x.Spender()
		x.Out.Rest = t
		x.OnDone(t.memory.Close)
	}
}

func (m *mirror) send(fork *exchange.Exchange, body []byte) {
	// The copy outlives the request, and with it the request's claim on memory.
	memory := &budget.Account{From: fork.Budgets.Memory, Owner: fork.Spender()}
	place := &budget.Account{From: m.count.must(fork).Bytes, Owner: fork.Spender()}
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
		response := m.backend.Run(fork)
		_, _ = io.CopyN(io.Discard, response.Body, maxMirrorBody)
		_ = response.Body.Close()
	})
	if !started {
		release()
	}
}

// tee copies a body as it passes, so that the mirror never holds up the request.
type tee struct {
	body   io.Reader
	copied []byte
	memory budget.Account
	// whole is nil once it has been called, or the body has proved too large.
	whole func([]byte)
}

func (t *tee) Read(p []byte) (int, error) {
	n, err := t.body.Read(p)
	if t.whole == nil {
		return n, err
	}
	before := cap(t.copied)
	if t.copied = append(t.copied, p[:n]...); len(t.copied) > maxMirrorBody || !t.memory.Take(int64(cap(t.copied)-before), budget.Low) {
		t.memory.Close()
		t.copied, t.whole = nil, nil
	} else if errors.Is(err, io.EOF) {
		t.whole(t.copied)
		t.whole = nil
	}
	return n, err
}
