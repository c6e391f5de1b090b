package older

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Endpoints is what clusters without EndpointSlice v1 have instead.
type Endpoints = corev1.Endpoints //nolint:staticcheck // Deprecated, and needed for just that reason.

// EndpointSlices gives one slice for each subset and address family.
func EndpointSlices(old *Endpoints) (slices []*discoveryv1.EndpointSlice) {
	for i, subset := range old.Subsets {
		var ports []discoveryv1.EndpointPort
		for _, port := range subset.Ports {
			ports = append(ports, discoveryv1.EndpointPort{Name: new(port.Name), Port: new(port.Port), Protocol: new(port.Protocol), AppProtocol: port.AppProtocol})
		}
		for _, family := range []discoveryv1.AddressType{discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6} {
			endpoints := append(endpointsOf(subset.Addresses, family, true), endpointsOf(subset.NotReadyAddresses, family, false)...)
			if len(endpoints) == 0 {
				continue
			}
			slices = append(slices, &discoveryv1.EndpointSlice{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: old.Namespace, Name: fmt.Sprintf("%s/%d/%s", old.Name, i, family), ResourceVersion: old.ResourceVersion,
					Labels: map[string]string{discoveryv1.LabelServiceName: old.Name},
				},
				AddressType: family, Ports: ports, Endpoints: endpoints,
			})
		}
	}
	return slices
}

func endpointsOf(addresses []corev1.EndpointAddress, family discoveryv1.AddressType, ready bool) (endpoints []discoveryv1.Endpoint) {
	for _, address := range addresses {
		if strings.Contains(address.IP, ":") == (family == discoveryv1.AddressTypeIPv6) {
			endpoints = append(endpoints, discoveryv1.Endpoint{
				Addresses: []string{address.IP}, NodeName: address.NodeName, TargetRef: address.TargetRef,
				Conditions: discoveryv1.EndpointConditions{Ready: &ready},
			})
		}
	}
	return endpoints
}
