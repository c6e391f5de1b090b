package layout

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// ServiceName names the Service that gives a Gateway its address. That
// Service's target ports are the record of where the proxy listens for it.
func ServiceName(gateway *gatewayv1.Gateway) string {
	return HashedName("gateway-"+gateway.Namespace+"-"+gateway.Name, gateway.Namespace+"/"+gateway.Name)
}

// HashedName makes a Service's name from a readable stem, and keeps different identities apart.
func HashedName(stem, identity string) string {
	stem = strings.ReplaceAll(stem, ".", "-")
	sum := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("%s-%x", stem[:min(len(stem), 50)], sum[:6])
}

var byLocalPort = &read.Index[corev1.Service]{Keys: func(service *corev1.Service) (keys []string) {
	if strings.HasPrefix(service.Labels[children.MakerLabel], "gateway-services.") {
		for _, port := range service.Spec.Ports {
			keys = append(keys, strconv.Itoa(int(port.TargetPort.IntVal)))
		}
	}
	return keys
}}

// ServicesOnPort returns the Gateways' Services that lead to a port of the proxy, oldest first.
func ServicesOnPort(services read.Reader[corev1.Service], namespace string, local int32) ([]*corev1.Service, error) {
	found, err := services.Find(byLocalPort, namespace, strconv.Itoa(int(local)))
	slices.SortFunc(found, func(a, b *corev1.Service) int { return CompareAge(a, b) })
	return found, err
}

// RecordedPorts maps a Service's ports to the proxy's. It leaves out a port that
// an edit has made it share, so that no two addresses lead to one listener.
func RecordedPorts(services read.Reader[corev1.Service], service *corev1.Service) map[routing.Port]int32 {
	recorded, taken := map[routing.Port]int32{}, map[int32]bool{}
	for _, port := range service.Spec.Ports {
		local := port.TargetPort.IntVal
		users, _ := ServicesOnPort(services, service.Namespace, local) // Not knowing leaves the port out.
		if local > 0 && !taken[local] && len(users) > 0 && users[0].Name == service.Name {
			recorded[routing.Port{Number: port.Port, UDP: port.Protocol == corev1.ProtocolUDP}], taken[local] = local, true
		}
	}
	return recorded
}
