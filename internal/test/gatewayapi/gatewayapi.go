// Package gatewayapi has what the demo and the tests need to run Gateways.
package gatewayapi

import (
	"errors"
	"fmt"
	"net"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

// CRDs returns the folder with a channel's CRDs, "standard" or "experimental", from the module that the build uses.
func CRDs(channel string) (string, error) {
	return controlplane.ModulePath("sigs.k8s.io/gateway-api", "config", "crd", channel)
}

// ReservePorts returns a value for --gateway-ports that no other caller on this
// machine gets before release. It holds the port before the range as a lock.
func ReservePorts(count int) (ports string, release func(), err error) {
	// Below the ports that systems hand to outgoing connections, and those of the proxy's tests.
	const first, last, block = 10300, 12000, 25
	if count >= block {
		return "", nil, fmt.Errorf("at most %d ports can be reserved", block-1)
	}
	for lock := first; lock < last; lock += block {
		if held, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", lock)); err == nil {
			return fmt.Sprintf("%d-%d", lock+1, lock+count), func() { _ = held.Close() }, nil
		}
	}
	return "", nil, errors.New("every range of ports is taken")
}
