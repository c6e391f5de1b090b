package filter

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
)

// A copy is dropped if it would pass one of these bounds.
const (
	maxMirrorBody     = 1 << 20
	maxMirrorsAtOnce  = 256
	maxMirrorDuration = 30 * time.Second
)

type mirror struct {
	*Builder
	share   float64
	backend flow.Step
}

func (m *mirror) Run(f *flow.Flow) *http.Response {
	if rand.Float64() >= m.share || f.Out.Upgrade || f.Out.Length > maxMirrorBody || len(f.Out.Held) > maxMirrorBody {
		return nil
	}
	fork := f.Fork()
	if f.Out.Rest == nil {
		m.send(fork, f.Out.Held)
	} else {
		f.Out.Rest = &tee{body: f.Out.Rest, copied: bytes.Clone(f.Out.Held), whole: func(body []byte) { m.send(fork, body) }}
	}
	return nil
}

func (m *mirror) send(fork *flow.Flow, body []byte) {
	started := m.mirroring.Add(1) <= maxMirrorsAtOnce && m.Start(func(ctx context.Context) {
		defer m.mirroring.Add(-1)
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
		m.mirroring.Add(-1)
	}
}

// tee copies a body as it passes, so that the mirror never holds up the request.
type tee struct {
	body   io.Reader
	copied []byte
	// whole is nil once it has been called, or the body has proved too large.
	whole func([]byte)
}

func (t *tee) Read(p []byte) (int, error) {
	n, err := t.body.Read(p)
	if t.whole == nil {
		return n, err
	}
	if t.copied = append(t.copied, p[:n]...); len(t.copied) > maxMirrorBody {
		t.copied, t.whole = nil, nil
	} else if errors.Is(err, io.EOF) {
		t.whole(t.copied)
		t.whole = nil
	}
	return n, err
}
