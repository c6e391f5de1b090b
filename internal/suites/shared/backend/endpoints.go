package backend

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// SlicesOfService finds a Service's EndpointSlices by its name.
var SlicesOfService = read.ByLabel[discoveryv1.EndpointSlice](discoveryv1.LabelServiceName)

// Settings says what the proxy can reach.
type Settings struct {
	// Families are the IP families that the proxy has addresses in. Empty means both.
	Families []corev1.IPFamily
	// Node is where this replica runs. It is empty without topology-aware routing.
	Node string
}

// Inputs is what Endpoints reads.
type Inputs struct {
	Settings Settings
	Slices   read.Reader[discoveryv1.EndpointSlice]
	Nodes    read.Reader[corev1.Node]
	Memo     read.Memo
}

// Endpoints gives the addresses that this replica uses for each of a Service's ports.
func Endpoints(service *corev1.Service, in Inputs) *routing.Config {
	return in.endpointsNear(service, in.placeFor(service))
}

// AllEndpoints is Endpoints without regard to topology.
func AllEndpoints(service *corev1.Service, in Inputs) *routing.Config {
	return in.endpointsNear(service, place{})
}

func (in Inputs) endpointsNear(service *corev1.Service, own place) *routing.Config {
	config := &routing.Config{}
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		return config
	}
	// Slices that cannot be read leave the ports empty, and so answering 503.
	found, _ := in.Slices.Find(SlicesOfService, service.Namespace, service.Name)
	for i := range service.Spec.Ports {
		port := &service.Spec.Ports[i]
		if protocolOf(port) == corev1.ProtocolSCTP {
			continue
		}
		endpoints := routing.Endpoints{PortName: port.Name, Service: routing.ServicePort{
			Namespace: service.Namespace, Name: service.Name, Port: port.Port, UDP: protocolOf(port) == corev1.ProtocolUDP,
		}}
		// One family only, or a dual-stack pod would count twice.
		for _, family := range addressTypes(service, in.Settings) {
			addresses, starting := addressesOf(found, family, port, service.Spec.PublishNotReadyAddresses, own)
			if len(addresses) > 0 || len(endpoints.Starting) == 0 {
				endpoints.Addresses, endpoints.Starting = addresses, starting
				endpoints.Pods = podsOf(found, addresses)
			}
			if len(addresses) > 0 {
				break
			}
		}
		config.Endpoints = append(config.Endpoints, endpoints)
	}
	return config
}

// addressTypes orders the families to try: the Service's own order, reachable ones first.
func addressTypes(service *corev1.Service, settings Settings) []discoveryv1.AddressType {
	var reachable, others []discoveryv1.AddressType
	for _, family := range append(slices.Clip(service.Spec.IPFamilies), corev1.IPv4Protocol, corev1.IPv6Protocol) {
		list := &others
		if len(settings.Families) == 0 || slices.Contains(settings.Families, family) {
			list = &reachable
		}
		if !slices.Contains(*list, discoveryv1.AddressType(family)) {
			*list = append(*list, discoveryv1.AddressType(family))
		}
	}
	return append(append(reachable, others...), discoveryv1.AddressTypeFQDN)
}

// numberIn returns the number at which a slice's endpoints serve a Service's port, or zero.
// Slices that people write often name their ports otherwise than the Service, or not at all. ingress-nginx serves those too.
func numberIn(slice *discoveryv1.EndpointSlice, port *corev1.ServicePort) int32 {
	var sameProtocol []discoveryv1.EndpointPort
	for _, own := range slice.Ports {
		if ptr.Deref(own.Name, "") == port.Name {
			return ptr.Deref(own.Port, 0)
		}
		if ptr.Deref(own.Protocol, corev1.ProtocolTCP) == protocolOf(port) {
			sameProtocol = append(sameProtocol, own)
		}
	}
	switch {
	case port.Name == "" && len(sameProtocol) == 1:
		return ptr.Deref(sameProtocol[0].Port, 0)
	case len(sameProtocol) > 0 || len(slice.Ports) == 0:
		return port.TargetPort.IntVal
	default:
		return 0
	}
}

func addressesOf(found []*discoveryv1.EndpointSlice, family discoveryv1.AddressType, port *corev1.ServicePort, allReady bool, own place) (addresses, starting []string) {
	var draining []string
	var ready []hinted
	for _, slice := range found {
		number := numberIn(slice, port)
		if slice.AddressType != family || number == 0 {
			continue
		}
		for i := range slice.Endpoints {
			endpoint := &slice.Endpoints[i]
			if len(endpoint.Addresses) == 0 {
				continue
			}
			address := HostPort(endpoint.Addresses[0], number)
			switch terminating := ptr.Deref(endpoint.Conditions.Terminating, false); {
			case allReady || ptr.Deref(endpoint.Conditions.Ready, true) && !terminating:
				ready = append(ready, hinted{address: address, hints: endpoint.Hints})
			case !terminating:
				starting = append(starting, address)
			case ptr.Deref(endpoint.Conditions.Serving, true):
				draining = append(draining, address)
			}
		}
	}
	addresses = own.nearest(ready)
	if len(addresses) == 0 {
		addresses = draining
	}
	slices.Sort(addresses)
	slices.Sort(starting)
	return slices.Compact(addresses), slices.Compact(starting)
}
