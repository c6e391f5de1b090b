package layout

import (
	"fmt"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
)

// The ports of the Ingresses' address.
const (
	HTTPPort  = 80
	HTTPSPort = 443
)

// SharesAddress reports whether the Gateway asks for the address of the Ingresses.
func SharesAddress(gateway *gatewayv1.Gateway) bool {
	for _, address := range gateway.Spec.Addresses {
		if ptr.Deref(address.Type, "") == v1alpha1.IngressAddress {
			return true
		}
	}
	return false
}

// RequestedAddresses lists the addresses of one type that the Gateway asks for by value.
func RequestedAddresses(gateway *gatewayv1.Gateway, kind gatewayv1.AddressType) (addresses []string) {
	for _, address := range gateway.Spec.Addresses {
		if address.Value != "" && ptr.Deref(address.Type, gatewayv1.IPAddressType) == kind {
			addresses = append(addresses, address.Value)
		}
	}
	return addresses
}

func (in Inputs) refuseAddresses(gateway *gatewayv1.Gateway) *Fault {
	const unsupported = gatewayv1.GatewayReasonUnsupportedAddress
	for i, address := range gateway.Spec.Addresses {
		field := fmt.Sprintf("spec.addresses[%d].type", i)
		switch kind := ptr.Deref(address.Type, gatewayv1.IPAddressType); {
		case kind == gatewayv1.IPAddressType, kind == gatewayv1.HostnameAddressType:
		case kind != v1alpha1.IngressAddress:
			return Faultf(unsupported, field, "an address of type %s cannot be asked for", kind).
				Fix("use the type IPAddress, Hostname or %s, or remove the address", v1alpha1.IngressAddress)
		case len(gateway.Spec.Addresses) > 1:
			return Faultf(unsupported, field, "a Gateway that shares the address of the Ingresses has no other").Fix("keep one entry")
		case !in.Settings.MayShare(gateway.Namespace):
			return Faultf(unsupported, field, "Gateways of namespace %s may not share the address of the Ingresses", gateway.Namespace).
				Fix("ask the administrator to add %s to --share-address-with, or remove the address", gateway.Namespace)
		}
	}
	return nil
}

func (l *Listener) refuseOnSharedAddress() *Fault {
	switch {
	case l.Protocol == routing.ListenHTTP && l.Port.Number == HTTPPort:
	case l.Protocol == routing.ListenHTTPS && l.Port.Number == HTTPSPort:
	case l.Protocol == routing.ListenTLS && l.Port.Number == HTTPSPort && !l.Terminates:
	default:
		return Faultf(gatewayv1.ListenerReasonPortUnavailable, l.Field, "the address of the Ingresses has only HTTP on port 80, and HTTPS and TLS passthrough on port 443").
			Fix("move this listener to a Gateway that has an address of its own")
	}
	return nil
}

// Ports yields, with repeats, the ports that the Gateway's Service needs.
func (l *Layout) Ports(yield func(routing.Port) bool) {
	for listener := range l.Usable {
		if !yield(listener.Port) {
			return
		}
		if listener.Settings.HTTP3 && !yield(listener.QUICPort()) {
			return
		}
	}
}

// QUICPort is where clients would reach the listener over HTTP/3.
func (l *Listener) QUICPort() routing.Port { return routing.Port{Number: l.Port.Number, UDP: true} }
