package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The names of the chart's container ports.
const (
	httpPort   = "http"
	httpsPort  = "https"
	healthPort = "health-check"
)

// listening returns the controller's own ports, under the chart's names.
func (from *installation) listening() map[string]int32 {
	port := func(flag string, usual int32) int32 { return cmp.Or(intstr.Parse(from.flags[flag]).IntVal, usual) }
	return map[string]int32{httpPort: port("http-port", 80), httpsPort: port("https-port", 443), healthPort: port("healthz-port", 10254)}
}

// numberOf returns the pod's port that a Service's port leads to, or zero for a name that the container lacks.
func (from *installation) numberOf(port corev1.ServicePort) int32 {
	name := port.TargetPort.StrVal
	if name == "" {
		return cmp.Or(port.TargetPort.IntVal, port.Port)
	}
	for _, declared := range from.container.Ports {
		if declared.Name == name {
			return declared.ContainerPort
		}
	}
	return from.listening()[name]
}

// nameOf returns the chart's name for one of the pod's ports, or "" unless the controller itself listens there.
func (from *installation) nameOf(number int32, protocol corev1.Protocol) string {
	for name, port := range from.listening() {
		if port == number && protocol != corev1.ProtocolUDP {
			return name
		}
	}
	return ""
}

// takesTraffic is false for the ports of the admission webhook and of metrics.
func (from *installation) takesTraffic(port corev1.ServicePort) bool {
	number := from.numberOf(port)
	_, webhook, _ := net.SplitHostPort(from.flags["validating-webhook"]) // Without the flag there is none.
	return number != 0 && strconv.Itoa(int(number)) != webhook && from.nameOf(number, port.Protocol) != healthPort
}

// convertListening keeps the pod's ports, which health checks, meshes and policies may name.
func (to *settings) convertListening(from *installation) {
	v, ports := &to.Values, from.listening()
	v.ContainerPorts = map[string]int32{httpPort: ports[httpPort], httpsPort: ports[httpsPort]}
	v.HealthCheckPort = ports[healthPort]
	if host := from.flags["healthz-host"]; host != "" {
		v.ExtraArgs = append(v.ExtraArgs, "--balancer-health-bind-address="+net.JoinHostPort(host, strconv.Itoa(int(v.HealthCheckPort))))
	}
}

// metricsPort is the one that the chart picks.
func (to *settings) metricsPort() int32 {
	v := &to.Values
	port := int32(8080)
	for v.TCPServices[fmt.Sprint(port)] != "" || port == v.HealthCheckPort || slices.Contains(slices.Collect(maps.Values(v.ContainerPorts)), port) {
		port += 1000
	}
	return port
}

// convertHostPorts opens no port of a node that was closed. It follows the Services, whose ports the chart would open.
func (to *settings) convertHostPorts(from *installation) {
	v := &to.Values
	const bothBind = "Both controllers would bind the nodes' ports. Until the take-over, keep them on different nodes with nodeSelector."
	if v.HostNetwork {
		to.notef(bothBind)
		return
	}
	v.HostPorts = map[string]int32{}
	var others []corev1.ContainerPort
	for _, port := range from.container.Ports {
		name := from.nameOf(port.ContainerPort, port.Protocol)
		switch {
		case port.HostPort == 0:
		case port.HostIP != "":
			to.notef("The host port %d is left out, since the chart would open it on every address and not only on %s. Set hostPorts if that is safe.", port.HostPort, port.HostIP)
		case (name == httpPort || name == httpsPort) && v.HostPorts[name] == 0:
			v.HostPorts[name] = port.HostPort
		default:
			others = append(others, corev1.ContainerPort{HostPort: port.HostPort, ContainerPort: port.ContainerPort, Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP)})
		}
	}
	opened := to.extraHostPorts()
	wasClosed := func(port corev1.ContainerPort) bool { return !slices.Contains(others, port) }
	if len(v.HostPorts) > 0 {
		to.notef(bothBind)
	}
	if len(v.HostPorts) > 0 && slices.ContainsFunc(opened, wasClosed) {
		v.ExtraHostPorts = new(false)
	}
	for _, port := range others {
		if len(v.HostPorts) == 0 || v.ExtraHostPorts != nil || !slices.Contains(opened, port) {
			to.notef("The host port %d is left out. The chart opens those of hostPorts and, with extraHostPorts, all of its Service's others.", port.HostPort)
		}
	}
}

// extraHostPorts are those that the chart opens beside hostPorts.
func (to *settings) extraHostPorts() (ports []corev1.ContainerPort) {
	service := to.Values.Service
	for _, port := range service.ExtraPorts {
		if port.TargetPort.IntVal != 0 {
			ports = append(ports, corev1.ContainerPort{HostPort: port.Port, ContainerPort: port.TargetPort.IntVal, Protocol: port.Protocol})
		}
	}
	if service.StreamPorts == nil {
		for _, port := range to.streamPorts() {
			ports = append(ports, corev1.ContainerPort{HostPort: port.Port, ContainerPort: port.Port, Protocol: port.Protocol})
		}
	}
	return ports
}

// streamPorts are those that the chart adds to a Service by default.
func (to *settings) streamPorts() (ports []extraPort) {
	for protocol, streams := range map[corev1.Protocol]map[string]string{corev1.ProtocolTCP: to.Values.TCPServices, corev1.ProtocolUDP: to.Values.UDPServices} {
		for key := range streams {
			port := intstr.Parse(key)
			ports = append(ports, extraPort{Protocol: protocol, Port: port.IntVal, TargetPort: port})
		}
	}
	return ports
}
