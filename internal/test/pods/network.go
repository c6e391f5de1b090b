// Package pods simulates pods where there are no nodes. The API server refuses
// loopback endpoints, so each pod has an address from a reserved range, its servers
// listen on loopback, and Network.Dial leads from one to the other.
package pods

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Network is a set of pods and host names. Nothing outside it can be dialled or resolved through it.
type Network struct {
	mu       sync.Mutex
	pods     []*Pod
	sockets  map[socket]string
	names    map[string][]netip.Addr
	lastIPv4 netip.Addr
	lastIPv6 netip.Addr
}

type socket struct {
	udp     bool
	address netip.AddrPort
}

// NewNetwork returns an empty network.
func NewNetwork() *Network {
	return &Network{
		sockets:  map[socket]string{},
		names:    map[string][]netip.Addr{},
		lastIPv4: netip.MustParseAddr("198.18.0.0"),
		lastIPv6: netip.MustParseAddr("2001:db8::"),
	}
}

// NewPod returns a pod with an IPv4 address. It refuses connections until it is told to serve.
func (n *Network) NewPod(name string) *Pod { return n.newPod(name, &n.lastIPv4) }

// NewIPv6Pod is NewPod with an IPv6 address.
func (n *Network) NewIPv6Pod(name string) *Pod { return n.newPod(name, &n.lastIPv6) }

func (n *Network) newPod(name string, last *netip.Addr) *Pod {
	n.mu.Lock()
	defer n.mu.Unlock()
	*last = last.Next()
	pod := &Pod{Name: name, IP: *last, network: n, conns: map[net.Conn]struct{}{}}
	n.pods = append(n.pods, pod)
	return pod
}

// SetName makes a host name resolve to the addresses.
func (n *Network) SetName(host string, addresses ...netip.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.names[canonical(host)] = addresses
}

// Resolve looks up a name given to SetName.
func (n *Network) Resolve(_ context.Context, host string) ([]netip.Addr, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if addresses := n.names[canonical(host)]; len(addresses) > 0 {
		return slices.Clone(addresses), nil
	}
	return nil, &net.DNSError{Name: host, Err: "no such host", IsNotFound: true}
}

func canonical(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

// Dial connects to the pod that serves at ip:port, and refuses any other address.
func (n *Network) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	network = strings.TrimRight(network, "46")
	n.mu.Lock()
	loopback, ok := n.sockets[socket{udp: network == "udp", address: target}]
	n.mu.Unlock()
	if !ok {
		return nil, &net.OpError{Op: "dial", Net: network, Addr: net.TCPAddrFromAddrPort(target), Err: syscall.ECONNREFUSED}
	}
	return new(net.Dialer).DialContext(ctx, network, loopback)
}

// Close stops every pod.
func (n *Network) Close() {
	n.mu.Lock()
	pods := slices.Clone(n.pods)
	n.mu.Unlock()
	for _, pod := range pods {
		pod.Stop()
	}
}

func (n *Network) route(s socket, loopback string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sockets[s] = loopback
}

func (n *Network) unroute(s socket) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.sockets, s)
}
