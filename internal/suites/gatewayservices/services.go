// Package gatewayservices gives each Gateway an address of its own: a Service
// in front of the proxy's pods, whose target ports no other Gateway has.
package gatewayservices

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Reasons of this package's findings.
const (
	ReasonNoFreePort       = "NoFreePort"
	ReasonReservedKey      = "ReservedKey"
	ReasonUnguardedService = "UnguardedService"
)

// reservedPrefixes start the labels and annotations that Signalbox acts on. A
// Gateway's owner must not get them onto an object in the runtime namespace.
var reservedPrefixes = []string{"signalbox.dev/", gatewayv1.GroupName + "/", "kubernetes.azure.com/", "netbird.io/", "konghq.com/"}

// balancerPrefixes start the annotations that publish a Service's address or configure its load balancer. On the
// alias they would publish a name that resolves only in the cluster, or ask for a second load balancer.
var balancerPrefixes = []string{"external-dns.", "dns.alpha.kubernetes.io/", "coredns.io/", "service.beta.kubernetes.io/", "service.kubernetes.io/"}

// Settings describes the Services.
type Settings struct {
	// FirstPort and LastPort bound the proxy's ports that are handed out.
	FirstPort, LastPort int32
	Type                corev1.ServiceType
	// ProxyLabels select the proxy's pods.
	ProxyLabels   map[string]string
	ClusterDomain string
	Watched       tenancy.Watched
}

// Inputs is what Services reads.
type Inputs struct {
	Settings Settings
	Layout   layout.Inputs
	Made     read.Children[corev1.Service]
}

// Children are what a Gateway gets.
type Children struct {
	// Service is in the runtime namespace, beside the pods that it selects.
	Service *corev1.Service
	// Alias names that Service in the Gateway's own namespace.
	Alias *corev1.Service
}

// Services returns a Gateway's Services. An address is hard to get back, so
// they stay as they are while the Gateway is invalid or its class is missing.
func Services(gateway *gatewayv1.Gateway, in Inputs) (result derive.Result[Children]) {
	if _, err := in.Layout.Class(gateway); err != nil {
		return derive.Release[Children]()
	}
	laid := in.Layout.Of(gateway)
	if laid == nil && in.leftToAnother(gateway) {
		return derive.Release[Children]()
	}
	if laid == nil {
		return result
	}
	if own := laid.Parents[0]; own.Shared && own.Refused == nil {
		return result
	}
	ports, err := in.ports(gateway, laid, &result.Findings)
	if err != nil || laid.Unsure || len(ports) == 0 {
		return derive.Release[Children](result.Findings...)
	}

	meta := metadata(gateway, &result.Findings)
	service := &corev1.Service{ObjectMeta: meta, Spec: in.spec(gateway, &laid.Service)}
	service.Spec.Ports = ports
	service.Annotations = unreserved(laid.Service.Annotations, "parameters: spec.service.annotations", &result.Findings)
	maps.Copy(service.Annotations, meta.Annotations)
	if len(laid.Service.LoadBalancerSourceRanges) > 0 && service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return derive.Release[Children](report.Refusef(ReasonUnguardedService, "spec.infrastructure.parametersRef",
			"a %s Service would admit clients outside loadBalancerSourceRanges, so the Services are left as they are", service.Spec.Type).
			Fix("set spec.service.type to LoadBalancer in the parameters"))
	}
	service.Namespace, service.Name = in.Layout.Settings.Namespace, layout.ServiceName(gateway)
	alias := &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeExternalName, ExternalName: service.Name + "." + service.Namespace + ".svc." + in.Settings.ClusterDomain,
	}}
	alias.Annotations = maps.Clone(meta.Annotations)
	maps.DeleteFunc(alias.Annotations, func(key, _ string) bool {
		return slices.ContainsFunc(balancerPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	alias.Name = gateway.Name + "-" + string(gateway.Spec.GatewayClassName)
	if len(validation.IsDNS1035Label(alias.Name)) > 0 {
		alias.Name = layout.HashedName("alias-"+gateway.Name, gateway.Name)
	}
	result.Children = Children{Service: service, Alias: alias}
	return result
}

// ports keeps the recorded port of each listener that has one, and finds the others a free one.
func (in Inputs) ports(gateway *gatewayv1.Gateway, laid *layout.Layout, findings *report.Findings) ([]corev1.ServicePort, error) {
	var recorded map[routing.Port]int32
	if service, err := in.Made.Get(in.Layout.Settings.Namespace, layout.ServiceName(gateway)); err == nil && children.OwnedBy(service, gateway) {
		recorded = layout.RecordedPorts(in.Made, service)
	} else if err != nil && !errors.Is(err, read.ErrNotFound) {
		return nil, err
	}
	var ports []corev1.ServicePort
	seen, given := map[routing.Port]bool{}, map[int32]bool{}
	for public := range laid.Ports {
		if seen[public] {
			continue
		}
		seen[public] = true
		local := recorded[public]
		if local < in.Settings.FirstPort || local > in.Settings.LastPort {
			var err error
			local, err = in.freePort(string(gateway.UID)+public.String(), given)
			if err != nil {
				return nil, err
			}
		}
		if local == 0 {
			findings.Add(report.Refusef(ReasonNoFreePort, "spec.listeners", "%s is not served, since all of the proxy's ports from %d to %d are taken",
				public, in.Settings.FirstPort, in.Settings.LastPort).Fix("have an administrator widen --gateway-ports"))
			continue
		}
		given[local] = true
		protocol := corev1.ProtocolTCP
		if public.UDP {
			protocol = corev1.ProtocolUDP
		}
		ports = append(ports, corev1.ServicePort{
			Name: strings.ToLower(fmt.Sprintf("%s-%d", protocol, public.Number)), Protocol: protocol, Port: public.Number, TargetPort: intstr.FromInt32(local),
		})
	}
	slices.SortFunc(ports, func(a, b corev1.ServicePort) int { return cmp.Compare(a.Name, b.Name) })
	return ports, nil
}

// freePort returns zero if there is none. It starts at a hash, so that a deleted
// Service comes back with the same ports, and a port just freed is seldom the next to go.
func (in Inputs) freePort(seed string, given map[int32]bool) (int32, error) {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(seed))
	count := in.Settings.LastPort - in.Settings.FirstPort + 1
	start := int32(hash.Sum32()>>1) % count
	for step := range count {
		port := in.Settings.FirstPort + (start+step)%count
		if users, err := layout.ServicesOnPort(in.Made, in.Layout.Settings.Namespace, port); err != nil || len(users) == 0 && !given[port] {
			return port, err
		}
	}
	return 0, nil
}

func metadata(gateway *gatewayv1.Gateway, findings *report.Findings) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Labels: map[string]string{}}
	if infrastructure := gateway.Spec.Infrastructure; infrastructure != nil {
		meta.Labels = unreserved(infrastructure.Labels, "spec.infrastructure.labels", findings)
		meta.Annotations = unreserved(infrastructure.Annotations, "spec.infrastructure.annotations", findings)
	}
	for label, name := range map[string]string{gatewayv1.GatewayNameLabelKey: gateway.Name, gatewayv1.GatewayClassNameLabelKey: string(gateway.Spec.GatewayClassName)} {
		if len(validation.IsValidLabelValue(name)) == 0 {
			meta.Labels[label] = name
		}
	}
	return meta
}

func unreserved[K, V ~string](pairs map[K]V, field string, findings *report.Findings) map[string]string {
	kept := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		if slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(string(key), prefix) }) {
			findings.Add(report.Warnf(ReasonReservedKey, fmt.Sprintf("%s[%s]", field, key), "this key is reserved, and is not copied to the Gateway's Services").Fix("remove it"))
			continue
		}
		kept[string(key)] = string(pairs[key])
	}
	return kept
}
