package pods

import (
	"io"
	"net"
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyServingPodsCanBeDialled(t *testing.T) {
	network := NewNetwork()
	defer network.Close()
	pod := network.NewPod("echo").
		ServeTCP(7, func(conn net.Conn) { _, _ = io.Copy(conn, conn) }).
		ServeUDP(7, func(datagram []byte) []byte { return datagram })

	for _, protocol := range []string{"tcp", "udp"} {
		conn, err := network.Dial(t.Context(), protocol, pod.Address(7))
		require.NoError(t, err)
		_, err = conn.Write([]byte("ping"))
		require.NoError(t, err)
		answer := make([]byte, 4)
		_, err = io.ReadFull(conn, answer)
		require.NoError(t, err)
		assert.Equal(t, "ping", string(answer))
		conn.Close()
	}

	_, err := network.Dial(t.Context(), "tcp", pod.Address(8))
	assert.ErrorIs(t, err, syscall.ECONNREFUSED, "a port that is not served")
	_, err = network.Dial(t.Context(), "tcp", pod.Listen(9).Addr().String())
	assert.ErrorIs(t, err, syscall.ECONNREFUSED, "a pod's loopback address")
	pod.Stop()
	_, err = network.Dial(t.Context(), "tcp", pod.Address(7))
	assert.ErrorIs(t, err, syscall.ECONNREFUSED, "a stopped pod")
}

func TestOnlyRegisteredNamesResolve(t *testing.T) {
	network := NewNetwork()
	pod := network.NewIPv6Pod("db")
	network.SetName("db.test", pod.IP)

	addresses, err := network.Resolve(t.Context(), "DB.test.")
	require.NoError(t, err)
	assert.Equal(t, []netip.Addr{pod.IP}, addresses)
	_, err = network.Resolve(t.Context(), "localhost")
	assert.Error(t, err)
}
