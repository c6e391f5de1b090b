package limit

import (
	"errors"
	"sync"
	"time"
)

// rest is how long a server that timed out is left alone.
const rest = time.Second

var errSilent = errors.New("the server has stopped answering")

// breaker keeps requests from waiting for a server that does not answer. One at a time tries whether it is back.
type breaker struct {
	// patience is how long calls may go unanswered before no more are begun.
	patience time.Duration

	mu      sync.Mutex
	waiting int
	// silentSince is when the server last answered, or was asked after a time without calls.
	silentSince time.Time
	// restUntil is zero unless the last call timed out.
	restUntil time.Time
}

// begin reports whether the server may be asked. If so, the caller must call end.
func (b *breaker) begin() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	hasTimedOut := !b.restUntil.IsZero()
	switch {
	case now.Before(b.restUntil):
		return false
	case b.waiting == 0:
		b.silentSince = now
	case hasTimedOut || now.Sub(b.silentSince) > b.patience:
		return false
	}
	b.waiting++
	return true
}

func (b *breaker) end(timedOut bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting--
	if timedOut {
		b.restUntil = time.Now().Add(rest)
		return
	}
	b.silentSince = time.Now()
	b.restUntil = time.Time{}
}
