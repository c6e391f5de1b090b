// Package publish finds the addresses that go into status.
package publish

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// maxNodes keeps the status of every object small in a large cluster.
const maxNodes = 20

// Settings says where addresses come from.
type Settings struct {
	Service types.NamespacedName
	// Addresses are used as they are, in place of a Service's.
	Addresses []string
}

// Inputs is what finding addresses reads.
type Inputs struct {
	Settings Settings
	Services read.Reader[corev1.Service]
	Slices   read.Reader[discoveryv1.EndpointSlice]
	Nodes    read.Reader[corev1.Node]
	Memo     read.Memo
}

// Address has either an IP or a host name.
type Address struct{ IP, Hostname string }

// Addresses returns the addresses that the settings ask for, sorted. With
// none, status should be left as it is: DNS automation deletes what vanishes.
func (in Inputs) Addresses() []Address {
	if len(in.Settings.Addresses) > 0 || in.Settings.Service.Name == "" {
		return parse(slices.Clone(in.Settings.Addresses))
	}
	return in.AddressesOf(in.Settings.Service)
}

type addressesOf types.NamespacedName

// AddressesOf returns a Service's load balancer addresses, or else those of its nodes. The result is shared.
func (in Inputs) AddressesOf(service types.NamespacedName) []Address {
	return read.Shared(in.Memo, addressesOf(service), in, func(key addressesOf, in Inputs) []Address {
		service, err := in.Services.Get(key.Namespace, key.Name)
		if err != nil {
			return nil
		}
		found := slices.Clone(service.Spec.ExternalIPs)
		if service.Spec.Type == corev1.ServiceTypeExternalName {
			found = append(found, strings.TrimSuffix(service.Spec.ExternalName, "."))
		}
		for _, ingress := range service.Status.LoadBalancer.Ingress {
			found = append(found, cmp.Or(ingress.IP, ingress.Hostname))
		}
		if len(found) == 0 {
			found = in.nodeAddresses(service)
		}
		return parse(found)
	})
}

func (in Inputs) nodeAddresses(service *corev1.Service) (addresses []string) {
	// Without node ports that forward across the cluster, only nodes with a replica can answer.
	hosts := map[string]bool{}
	if service.Spec.Type == corev1.ServiceTypeClusterIP || service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		found, _ := in.Slices.Find(backend.SlicesOfService, service.Namespace, service.Name)
		for _, slice := range found {
			for _, endpoint := range slice.Endpoints {
				if endpoint.NodeName != nil && ptr.Deref(endpoint.Conditions.Ready, true) {
					hosts[*endpoint.NodeName] = true
				}
			}
		}
		if len(hosts) == 0 && len(found) > 0 {
			return nil
		}
	}
	nodes, _ := in.Nodes.List("")
	for _, node := range nodes {
		if len(addresses) < maxNodes && (hosts[node.Name] || len(hosts) == 0 && takesTraffic(node)) {
			if address := cmp.Or(addressOfType(node, corev1.NodeExternalIP), addressOfType(node, corev1.NodeInternalIP)); address != "" {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

func takesTraffic(node *corev1.Node) bool {
	_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
	return !excluded && !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

func addressOfType(node *corev1.Node, wanted corev1.NodeAddressType) string {
	for _, address := range node.Status.Addresses {
		if address.Type == wanted {
			return address.Address
		}
	}
	return ""
}

func parse(texts []string) (addresses []Address) {
	slices.Sort(texts)
	for _, text := range slices.Compact(texts) {
		if ip, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, Address{IP: ip.String()})
		} else if text != "" {
			addresses = append(addresses, Address{Hostname: text})
		}
	}
	return addresses
}

// TrimNode drops the bulk of a Node, which no suite reads.
func TrimNode(node *corev1.Node) {
	node.Status = corev1.NodeStatus{
		Addresses:  node.Status.Addresses,
		Conditions: slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type != corev1.NodeReady }),
	}
}
