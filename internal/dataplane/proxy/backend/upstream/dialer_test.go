package upstream

import (
	"context"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/cidr"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Connect only records, so these tests open no socket.
func TestTheGuardComesAfterResolvingAndBeforeDialling(t *testing.T) {
	var (
		dialled  []string
		resolved []netip.Addr
	)
	dialer := &Dialer{
		Resolve: func(context.Context, string) ([]netip.Addr, error) { return resolved, nil },
		Connect: func(_ context.Context, _, address string) (net.Conn, error) {
			dialled = append(dialled, address)
			return nil, net.ErrClosed
		},
	}
	for _, host := range []string{"127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1", "0.0.0.0", "::"} {
		resolved = append(resolved, netip.MustParseAddr(host))
		for _, name := range []string{host, "name.test"} {
			_, err := dialer.Dial(t.Context(), "tcp", net.JoinHostPort(name, "80"), time.Minute)
			require.ErrorIs(t, err, ErrForbiddenAddress, host)
		}
	}
	require.Empty(t, dialled)

	resolved = append(resolved, netip.MustParseAddr("::ffff:10.0.0.1"), netip.MustParseAddr("fd00::1"))
	_, err := dialer.Dial(t.Context(), "tcp", "name.test:80", time.Minute)
	assert.True(t, IsDialError(err))
	assert.Equal(t, []string{"10.0.0.1:80", "[fd00::1]:80"}, dialled)
}

func TestForbidden(t *testing.T) {
	for _, text := range []string{"169.254.169.254", "::ffff:169.254.0.1", "64:ff9b::a9fe:1", "fe80::1%eth0", "fd00:ec2::254", "100.100.100.200", "0.1.2.3", "224.0.0.1"} {
		assert.True(t, cidr.Forbidden(netip.MustParseAddr(text)), text)
	}
	for _, text := range []string{"10.0.0.1", "100.64.0.1", "192.0.2.1", "fd00::1", "64:ff9b::c000:201"} {
		assert.False(t, cidr.Forbidden(netip.MustParseAddr(text)), text)
	}
}
