//go:build conformance

package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

const udpIdle = 10 * time.Second

// balancer is a LoadBalancer Service's open ports.
type balancer struct {
	assigned netip.Addr
	sockets  map[frontend]io.Closer
}

type frontend struct{ network, address, portName string }

// keep closes all other sockets.
func (b *balancer) keep(wanted []frontend) {
	for f, socket := range b.sockets {
		if !slices.Contains(wanted, f) {
			_ = socket.Close()
			delete(b.sockets, f)
		}
	}
}

func (n *Node) syncServices(ctx context.Context) (errs []error) {
	services, _ := n.informers.Core().V1().Services().Lister().List(labels.Everything()) // A cache cannot fail.
	gone := maps.Clone(n.balancers)
	for _, service := range services {
		if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
			continue
		}
		delete(gone, service.UID)
		if err := n.balance(ctx, service); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("service %s/%s: %w", service.Namespace, service.Name, err))
		}
	}
	for uid, b := range gone {
		b.keep(nil)
		delete(n.balancers, uid)
	}
	return errs
}

func (n *Node) balance(ctx context.Context, service *corev1.Service) error {
	b := n.balancers[service.UID]
	if b == nil {
		n.lastServiceIP = n.lastServiceIP.Next()
		b = &balancer{assigned: n.lastServiceIP, sockets: map[frontend]io.Closer{}}
		n.balancers[service.UID] = b
	}
	address := b.assigned
	if service.Spec.LoadBalancerIP != "" {
		address, _ = netip.ParseAddr(service.Spec.LoadBalancerIP) // A malformed one is outside the Pool.
	}
	var (
		wanted  []frontend
		ingress []corev1.LoadBalancerIngress
	)
	if Pool.Contains(address) {
		ingress = []corev1.LoadBalancerIngress{{IP: address.String()}}
		for _, port := range service.Spec.Ports {
			wanted = append(wanted, frontend{strings.ToLower(string(port.Protocol)), netip.AddrPortFrom(address, uint16(port.Port)).String(), port.Name})
		}
	}
	b.keep(wanted)
	for _, f := range wanted {
		if b.sockets[f] != nil {
			continue
		}
		socket, err := forward(f, func() (net.Conn, error) { return n.dialEndpoint(service, f) })
		if err != nil {
			return err
		}
		b.sockets[f] = socket
	}
	if slices.EqualFunc(service.Status.LoadBalancer.Ingress, ingress, func(a, b corev1.LoadBalancerIngress) bool { return a.IP == b.IP }) {
		return nil
	}
	if len(ingress) > 0 && len(n.endpoints(service, wanted[0])) == 0 {
		return errNotYet // As a load balancer waits for a healthy target.
	}
	updated := service.DeepCopy()
	updated.Status.LoadBalancer.Ingress = ingress
	_, err := n.Client.CoreV1().Services(service.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	return err
}

// endpoints reads the EndpointSlices that kube-controller-manager makes, so a wrong selector or target port leads nowhere.
func (n *Node) endpoints(service *corev1.Service, f frontend) (addresses []string) {
	found, _ := n.informers.Discovery().V1().EndpointSlices().Lister().EndpointSlices(service.Namespace).
		List(labels.SelectorFromSet(labels.Set{discoveryv1.LabelServiceName: service.Name}))
	for _, slice := range found {
		for _, port := range slice.Ports {
			for _, endpoint := range slice.Endpoints {
				if ptr.Deref(port.Name, "") == f.portName && ptr.Deref(endpoint.Conditions.Ready, true) {
					addresses = append(addresses, net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(int(*port.Port))))
				}
			}
		}
	}
	return addresses
}

func (n *Node) dialEndpoint(service *corev1.Service, f frontend) (net.Conn, error) {
	addresses := n.endpoints(service, f)
	if len(addresses) == 0 {
		return nil, errors.New("no endpoint is ready")
	}
	return net.Dial(f.network, addresses[rand.IntN(len(addresses))])
}

func forward(f frontend, dial func() (net.Conn, error)) (io.Closer, error) {
	if f.network == "udp" {
		socket, err := net.ListenPacket(f.network, f.address)
		if err == nil {
			go relay(socket, dial)
		}
		return socket, err
	}
	listener, err := net.Listen(f.network, f.address)
	if err != nil {
		return nil, err
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go splice(client, dial)
		}
	}()
	return listener, nil
}

func splice(client net.Conn, dial func() (net.Conn, error)) {
	defer client.Close()
	backend, err := dial()
	if err != nil {
		return
	}
	defer backend.Close()
	go func() {
		_, _ = io.Copy(backend, client)
		if tcp, ok := backend.(*net.TCPConn); ok {
			_ = tcp.CloseWrite()
		}
	}()
	if _, err := io.Copy(client, backend); err != nil {
		// Passes a reset on as a reset.
		if tcp, ok := client.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0)
		}
	}
}

// relay sends each datagram from a socket of its own, and passes back the answers to it.
func relay(socket net.PacketConn, dial func() (net.Conn, error)) {
	for {
		buffer := make([]byte, 4096)
		size, client, err := socket.ReadFrom(buffer)
		if err != nil {
			return
		}
		backend, err := dial()
		if err != nil {
			continue
		}
		go func() {
			defer backend.Close()
			_ = backend.SetDeadline(time.Now().Add(udpIdle))
			for _, err := backend.Write(buffer[:size]); err == nil; {
				size, err = backend.Read(buffer)
				if err == nil {
					_, err = socket.WriteTo(buffer[:size], client)
				}
			}
		}()
	}
}
