package upstream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/cidr"
)

// ErrForbiddenAddress means that an address leads to the proxy's own machine or its cloud's metadata.
var ErrForbiddenAddress = errors.New("loopback, link-local and metadata addresses are refused")

// ErrNotResolved means that a name has no address.
var ErrNotResolved = errors.New("the name cannot be resolved")

// Dialer resolves a name, refuses forbidden addresses, and connects to the very address that it checked.
type Dialer struct {
	// Connect is nil for a net.Dialer, and Resolve for the system's resolver.
	Connect func(ctx context.Context, network, address string) (net.Conn, error)
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
}

// Dial connects to a host:port. Every error is a [DialError].
func (d *Dialer) Dial(ctx context.Context, network, address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := withLimit(ctx, timeout)
	defer cancel()
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, &DialError{err}
	}
	candidates, err := d.resolve(ctx, host)
	if err != nil {
		return nil, &DialError{fmt.Errorf("%w: %w", ErrNotResolved, err)}
	}
	candidates = slices.DeleteFunc(slices.Clone(candidates), cidr.Forbidden)
	err = fmt.Errorf("%s: %w", host, ErrForbiddenAddress)
	for i, candidate := range candidates {
		var conn net.Conn
		conn, err = d.connect(ctx, network, net.JoinHostPort(candidate.Unmap().String(), port), len(candidates)-i)
		if err == nil {
			return conn, nil
		}
	}
	return nil, &DialError{err}
}

// withLimit is context.WithTimeout, for a time-out of a [Peer].
func withLimit(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, timeout)
}

// connect leaves time for the addresses that follow, in case this one never answers.
func (d *Dialer) connect(ctx context.Context, network, address string, left int) (net.Conn, error) {
	if deadline, ok := ctx.Deadline(); ok && left > 1 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	if d.Connect != nil {
		return d.Connect(ctx, network, address)
	}
	var dialer net.Dialer
	return dialer.DialContext(ctx, network, address)
}

func (d *Dialer) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if literal, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{literal}, nil
	}
	if d.Resolve != nil {
		return d.Resolve(ctx, host)
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}
