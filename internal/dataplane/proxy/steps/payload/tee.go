package payload

import (
	"errors"
	"io"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

// MaxCopiedBody bounds what copyWhileReading keeps.
const MaxCopiedBody = 1 << 20

// CopyWhileReading returns a reader of rest that holds nothing up. At its end it gives whole the start and the rest, unless they are large or memory is short.
func CopyWhileReading(x *exchange.Exchange, start []byte, rest io.Reader, whole func([]byte)) io.Reader {
	t := &tee{body: rest, copied: slices.Clip(start), whole: whole}
	t.memory.From = x.Budgets.Memory
	t.memory.Owner = x.Spender()
	x.OnDone(t.memory.Close)
	return t
}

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
	t.copied = append(t.copied, p[:n]...)
	if len(t.copied) > MaxCopiedBody || !t.memory.Take(int64(cap(t.copied)-before), budget.Low) {
		t.memory.Close()
		t.copied, t.whole = nil, nil
	} else if errors.Is(err, io.EOF) {
		t.whole(t.copied)
		t.whole = nil
	}
	return n, err
}
