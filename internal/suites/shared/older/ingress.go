// Package older converts the API versions that clusters before Kubernetes 1.21 serve.
package older

import (
	"encoding/json"

	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	netv1 "k8s.io/api/networking/v1"
	netv1beta1 "k8s.io/api/networking/v1beta1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// ExtensionsIngress converts an extensions/v1beta1 Ingress.
func ExtensionsIngress(old *extensionsv1beta1.Ingress) []*netv1.Ingress {
	return BetaIngress(&netv1beta1.Ingress{
		ObjectMeta: old.ObjectMeta,
		Spec:       sameJSON[netv1beta1.IngressSpec](old.Spec),
		Status:     sameJSON[netv1beta1.IngressStatus](old.Status),
	})
}

// BetaIngress converts a networking.k8s.io/v1beta1 Ingress.
func BetaIngress(old *netv1beta1.Ingress) []*netv1.Ingress {
	ingress := &netv1.Ingress{ObjectMeta: old.ObjectMeta, Status: sameJSON[netv1.IngressStatus](old.Status)}
	ingress.Spec.IngressClassName = old.Spec.IngressClassName
	if old.Spec.Backend != nil {
		ingress.Spec.DefaultBackend = new(backend(old.Spec.Backend))
	}
	for _, entry := range old.Spec.TLS {
		ingress.Spec.TLS = append(ingress.Spec.TLS, netv1.IngressTLS(entry))
	}
	for _, oldRule := range old.Spec.Rules {
		rule := netv1.IngressRule{Host: oldRule.Host}
		if oldRule.HTTP != nil {
			rule.HTTP = &netv1.HTTPIngressRuleValue{}
			for _, path := range oldRule.HTTP.Paths {
				rule.HTTP.Paths = append(rule.HTTP.Paths, netv1.HTTPIngressPath{
					Path:     path.Path,
					PathType: new(netv1.PathType(ptr.Deref(path.PathType, netv1beta1.PathTypeImplementationSpecific))),
					Backend:  backend(&path.Backend),
				})
			}
		}
		ingress.Spec.Rules = append(ingress.Spec.Rules, rule)
	}
	return []*netv1.Ingress{ingress}
}

func backend(old *netv1beta1.IngressBackend) netv1.IngressBackend {
	if old.ServiceName == "" {
		return netv1.IngressBackend{Resource: old.Resource}
	}
	port := netv1.ServiceBackendPort{Number: old.ServicePort.IntVal}
	if old.ServicePort.Type == intstr.String {
		port = netv1.ServiceBackendPort{Name: old.ServicePort.StrVal}
	}
	return netv1.IngressBackend{Service: &netv1.IngressServiceBackend{Name: old.ServiceName, Port: port}}
}

// BetaIngressClass converts a networking.k8s.io/v1beta1 IngressClass.
func BetaIngressClass(old *netv1beta1.IngressClass) []*netv1.IngressClass {
	return []*netv1.IngressClass{{ObjectMeta: old.ObjectMeta, Spec: sameJSON[netv1.IngressClassSpec](old.Spec)}}
}

// sameJSON converts between API types that differ only in their package, and so cannot fail to.
func sameJSON[To, From any](from From) (to To) {
	encoded, _ := json.Marshal(from)
	_ = json.Unmarshal(encoded, &to)
	return to
}
