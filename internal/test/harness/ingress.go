package harness

import (
	"cmp"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Ingress returns an Ingress of the class signalbox that sends a host's path prefix to a Service's port 80.
func Ingress(name, host, prefix, service string) *networkingv1.Ingress {
	return &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: networkingv1.IngressSpec{
			IngressClassName: new("signalbox"),
			Rules: []networkingv1.IngressRule{{
				Host: host,
				IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{
					Paths: []networkingv1.HTTPIngressPath{IngressPath(networkingv1.PathTypePrefix, prefix, service)},
				}},
			}},
		},
	}
}

// IngressPath returns a path that leads to a Service's port 80.
func IngressPath(pathType networkingv1.PathType, path, service string) networkingv1.HTTPIngressPath {
	return networkingv1.HTTPIngressPath{
		PathType: &pathType,
		Path:     path,
		Backend: networkingv1.IngressBackend{
			Service: &networkingv1.IngressServiceBackend{Name: service, Port: networkingv1.ServiceBackendPort{Number: 80}},
		},
	}
}

// Addresses returns the IP addresses and host names in an Ingress's status, sorted.
func Addresses(ingress *networkingv1.Ingress) []string {
	var addresses []string
	for _, entry := range ingress.Status.LoadBalancer.Ingress {
		addresses = append(addresses, cmp.Or(entry.IP, entry.Hostname))
	}
	slices.Sort(addresses)
	return addresses
}

// AwaitAddresses waits until an Ingress's status holds exactly these addresses.
func (e *Env) AwaitAddresses(ingress *networkingv1.Ingress, want ...string) {
	e.T.Helper()
	want = slices.Sorted(slices.Values(want))
	e.AwaitObject(ingress, func() error {
		return Want(slices.Equal(Addresses(ingress), want), "its addresses are %q, not %q", Addresses(ingress), want)
	})
}
