package backend

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

// causeOf says why an exchange or a dial failed.
func causeOf(err error) exchange.Cause {
	_, isPlainText := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case isPlainText || errors.Is(err, upstream.ErrAnsweredInTLS):
		return exchange.TLSMismatch
	case upstream.IsDialError(err):
		return causeOfDial(err)
	case errors.Is(err, context.DeadlineExceeded):
		return exchange.RouteTimeout
	case upstream.IsTimeout(err):
		return exchange.BackendTimeout
	case isTLSAlert(err):
		// Under TLS 1.3, a backend refuses the proxy's certificate only after the handshake.
		return exchange.TLSHandshake
	case errors.Is(err, upstream.ErrMalformed):
		return exchange.BackendMalformed
	case errors.Is(err, upstream.ErrInvalidRequest):
		return exchange.StepFailed
	default:
		return exchange.BackendClosed
	}
}

func causeOfDial(err error) exchange.Cause {
	switch {
	case errors.Is(err, upstream.ErrNotResolved):
		return exchange.NameNotResolved
	case errors.Is(err, upstream.ErrForbiddenAddress):
		return exchange.AddressForbidden
	case errors.Is(err, syscall.ECONNREFUSED):
		return exchange.ConnectionRefused
	case errors.Is(err, upstream.ErrCertificate):
		return exchange.TLSCertificate
	case upstream.IsTimeout(err):
		return exchange.ConnectTimeout
	case errors.Is(err, upstream.ErrHandshake):
		return exchange.TLSHandshake
	default:
		return exchange.ConnectFailed
	}
}

// isTLSAlert goes by the operation that crypto/tls names, since it exports no type for a peer's alert.
func isTLSAlert(err error) bool {
	failed, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork && failed.Op == "remote error"
}

// BodyFailed notes and logs why a response's body broke off.
func (c *Client) BodyFailed(x *exchange.Exchange, err error) {
	cause := exchange.CauseOfBodyError(err)
	switch {
	case cause != exchange.NoCause:
		x.NoteCause(cause) // It is the client's own body that failed.
		return
	case upstream.IsTimeout(err):
		cause = causeOf(err)
	default:
		cause = exchange.ResponseCut
	}
	x.NoteCause(cause)
	c.logBackendFailure(x, cause, err)
}
