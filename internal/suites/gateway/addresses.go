package gateway

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
)

func statusAddresses(found []string) (addresses []gatewayv1.GatewayStatusAddress) {
	const maxAddresses = 16
	for _, text := range found[:min(len(found), maxAddresses)] {
		kind := gatewayv1.IPAddressType
		if _, err := netip.ParseAddr(text); err != nil {
			kind = gatewayv1.HostnameAddressType
		}
		addresses = append(addresses, gatewayv1.GatewayStatusAddress{Type: &kind, Value: text})
	}
	return addresses
}

// sharedAddresses are those that the Ingresses have in their status.
func (in ListenerInputs) sharedAddresses() ([]gatewayv1.GatewayStatusAddress, *fault) {
	var found []string
	for _, address := range in.Publish.Addresses() {
		found = append(found, cmp.Or(address.IP, address.Hostname))
	}
	if len(found) == 0 {
		return nil, waiting(gatewayv1.GatewayReasonAddressNotAssigned, "spec.addresses", "the routes are served, but the address of the Ingresses is not known").
			Fix("if this lasts, have an administrator check --publish-service or --publish-address")
	}
	return statusAddresses(found), nil
}

// addressesOf returns the Service's addresses, with a fault unless they are those that the Gateway asks for.
func addressesOf(service *corev1.Service, gateway *gatewayv1.Gateway) ([]gatewayv1.GatewayStatusAddress, *fault) {
	var found []string
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		found = slices.Clone(service.Spec.ClusterIPs)
	}
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		found = append(found, ingress.IP, ingress.Hostname)
	}
	found = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(found))), func(text string) bool { return text == "" })

	name := service.Namespace + "/" + service.Name
	requested := slices.Concat(layout.RequestedAddresses(gateway, gatewayv1.IPAddressType), layout.RequestedAddresses(gateway, gatewayv1.HostnameAddressType))
	lacking := slices.DeleteFunc(slices.Clone(requested), func(wanted string) bool {
		if ip, err := netip.ParseAddr(wanted); err == nil {
			wanted = ip.String()
		}
		return slices.Contains(found, wanted)
	})
	switch {
	case len(lacking) > 0 && (len(found) > 0 || len(requested) > 1):
		return statusAddresses(found), layout.Faultf(gatewayv1.GatewayReasonAddressNotUsable, "spec.addresses", "Service %s has not been given %s", name, strings.Join(lacking, ", ")).
			Fix("ask for addresses that the cluster's load balancer can give, with its annotations if there are several; a cluster IP cannot change until that Service is deleted")
	case len(found) == 0:
		return nil, waiting(gatewayv1.GatewayReasonAddressNotAssigned, "", "the Gateway waits for the load balancer to give Service %s an address", name).
			Fix("if this lasts, see that Service's Events, or use --gateway-service-type=ClusterIP in a cluster that has no load balancer")
	default:
		return statusAddresses(found), nil
	}
}
