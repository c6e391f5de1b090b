// Package upstream carries one request to one backend address, and its answer back.
package upstream

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

// Request is what a backend is asked.
type Request = exchange.Request

// Peer is where a request goes, and how. A time-out that is not positive is no limit.
type Peer struct {
	Address string
	HTTP2   bool
	// TLS is nil for plain text.
	TLS                  *TLS
	Connect, Read, Write time.Duration
}

// Limits bound what is kept and read.
type Limits struct {
	// IdlePerAddress and IdleTimeout bound each pool of unused connections.
	IdlePerAddress int
	IdleTimeout    time.Duration
}

// MaxResponseHead bounds a response's status line and headers.
const MaxResponseHead = 256 << 10

// DialError means that the backend was sent nothing.
type DialError struct{ Err error }

func (e *DialError) Error() string { return "connecting: " + e.Err.Error() }
func (e *DialError) Unwrap() error { return e.Err }

// ErrSilent means that the backend neither read nor wrote within its time-out.
var ErrSilent = errors.New("the backend was silent for too long")

// IsTimeout reports whether an exchange failed for lack of time.
func IsTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout() || errors.Is(err, ErrSilent) || errors.Is(err, context.DeadlineExceeded)
}

// IsDialError reports whether err is a [DialError].
func IsDialError(err error) bool {
	var dial *DialError
	return errors.As(err, &dial)
}
