package pods

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// NewService returns a Service whose port 80, named http, leads to Port.
func NewService(namespace, name string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: corev1.ServiceSpec{
			Ports: []corev1.ServicePort{{Name: "http", Protocol: corev1.ProtocolTCP, Port: 80, TargetPort: intstr.FromInt32(Port)}},
		},
	}
}

// NewEndpointSlice returns the slice that Kubernetes would write for the Service, were these
// its ready pods. They share an address family. A named target port is taken to be Port.
func NewEndpointSlice(service *corev1.Service, pods ...*Pod) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: service.Namespace,
			Name:      service.Name,
			Labels:    map[string]string{discoveryv1.LabelServiceName: service.Name},
		},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   Endpoints(pods...),
	}
	if len(pods) > 0 && pods[0].IP.Is6() {
		slice.Name += "-ipv6"
		slice.AddressType = discoveryv1.AddressTypeIPv6
	}
	for _, port := range service.Spec.Ports {
		slicePort := discoveryv1.EndpointPort{Name: new(port.Name), Port: new(int32(TargetPort(port))), AppProtocol: port.AppProtocol}
		if port.Protocol != "" {
			slicePort.Protocol = new(port.Protocol)
		}
		slice.Ports = append(slice.Ports, slicePort)
	}
	return slice
}

// TargetPort returns the pod's port behind a Service's.
func TargetPort(port corev1.ServicePort) uint16 {
	switch {
	case port.TargetPort.Type == intstr.String:
		return Port
	case port.TargetPort.IntVal != 0:
		return uint16(port.TargetPort.IntVal)
	default:
		return uint16(port.Port)
	}
}

// Endpoints returns a ready endpoint for each pod.
func Endpoints(pods ...*Pod) []discoveryv1.Endpoint {
	endpoints := make([]discoveryv1.Endpoint, len(pods))
	for i, pod := range pods {
		endpoints[i] = discoveryv1.Endpoint{
			Addresses:  []string{pod.IP.String()},
			Conditions: discoveryv1.EndpointConditions{Ready: new(true)},
		}
	}
	return endpoints
}
