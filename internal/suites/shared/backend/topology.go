package backend

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/signalbox-dev/signalbox/pkg/read"
)

// place is where this replica runs. An empty field prefers no endpoint.
type place struct{ node, zone string }

// hinted is a ready endpoint. Its hints may be nil.
type hinted struct {
	address string
	hints   *discoveryv1.EndpointHints
}

type zoneOfNode string

// placeFor is empty unless the Service asks for near endpoints, so that no other Service depends on the Node.
func (in Inputs) placeFor(service *corev1.Service) place {
	if in.Settings.Node == "" || !asksForNearEndpoints(service) {
		return place{}
	}
	zone := read.Shared(in.Memo, zoneOfNode(in.Settings.Node), in.Nodes, func(name zoneOfNode, nodes read.Reader[corev1.Node]) string {
		node, err := nodes.Get("", string(name))
		if err != nil {
			return "" // Every zone is used.
		}
		return node.Labels[corev1.LabelTopologyZone]
	})
	return place{node: in.Settings.Node, zone: zone}
}

func asksForNearEndpoints(service *corev1.Service) bool {
	isAuto := func(annotation string) bool { return strings.EqualFold(service.Annotations[annotation], "auto") }
	return service.Spec.TrafficDistribution != nil || isAuto(corev1.AnnotationTopologyMode) || isAuto(corev1.DeprecatedAnnotationTopologyAwareHints)
}

// nearest follows kube-proxy: the endpoints that are meant for this node, or else for this zone, or else all.
func (p place) nearest(ready []hinted) []string {
	if near := meantFor(p.node, ready, hintedNodes); near != nil {
		return near
	}
	if near := meantFor(p.zone, ready, hintedZones); near != nil {
		return near
	}
	var all []string
	for _, endpoint := range ready {
		all = append(all, endpoint.address)
	}
	return all
}

// meantFor returns nil unless every endpoint has hints. While some lack them, the hints would overload the rest.
func meantFor(name string, ready []hinted, namesIn func(*discoveryv1.EndpointHints) []string) (addresses []string) {
	if name == "" {
		return nil
	}
	for _, endpoint := range ready {
		if endpoint.hints == nil {
			return nil
		}
		names := namesIn(endpoint.hints)
		if len(names) == 0 {
			return nil
		}
		if slices.Contains(names, name) {
			addresses = append(addresses, endpoint.address)
		}
	}
	return addresses
}

func hintedNodes(hints *discoveryv1.EndpointHints) (names []string) {
	for _, node := range hints.ForNodes {
		names = append(names, node.Name)
	}
	return names
}

func hintedZones(hints *discoveryv1.EndpointHints) (names []string) {
	for _, zone := range hints.ForZones {
		names = append(names, zone.Name)
	}
	return names
}
