package backend

import (
	"net"

	discoveryv1 "k8s.io/api/discovery/v1"
)

// podsOf names the pod of each host:port, for logs. It returns nil if the slices name no pod.
func podsOf(found []*discoveryv1.EndpointSlice, addresses []string) []string {
	byHost := map[string]string{}
	for _, slice := range found {
		for i := range slice.Endpoints {
			endpoint := &slice.Endpoints[i]
			if len(endpoint.Addresses) > 0 && endpoint.TargetRef != nil && endpoint.TargetRef.Kind == "Pod" {
				byHost[endpoint.Addresses[0]] = endpoint.TargetRef.Name
			}
		}
	}
	if len(byHost) == 0 {
		return nil
	}
	pods := make([]string, len(addresses))
	for i, address := range addresses {
		host, _, _ := net.SplitHostPort(address) // HostPort has joined it.
		pods[i] = byHost[host]
	}
	return pods
}
