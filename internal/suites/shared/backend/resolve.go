// Package backend turns Services into routing backends and their address lists.
package backend

import (
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Reasons of this package's findings.
const (
	ReasonServiceNotFound   = "ServiceNotFound"
	ReasonServiceUnreadable = "ServiceUnreadable"
	ReasonPortNotFound      = "ServicePortNotFound"
)

// Ref is a reference to a Service's port.
type Ref struct {
	Namespace string
	Name      string
	Port      intstr.IntOrString
	UDP       bool
	// OrTargetPort also accepts a port's target, as ingress-nginx does.
	OrTargetPort bool
	// Field is where the reference stands.
	Field string
}

// Resolved is what a Ref leads to.
type Resolved struct {
	// Backend has weight 1, and answers 503 if the reference is broken.
	Backend routing.Backend
	// Service is nil if it is missing, and Port is nil if either is.
	Service *corev1.Service
	Port    *corev1.ServicePort
}

// Resolve follows a reference. It reads no endpoints, so a rollout leaves its caller alone.
func Resolve(services read.Reader[corev1.Service], ref Ref, findings *report.Findings) Resolved {
	resolved := Resolved{Backend: routing.Backend{
		Service:    routing.ServicePort{Namespace: ref.Namespace, Name: ref.Name, Port: ref.Port.IntVal, UDP: ref.UDP},
		Weight:     1,
		FailStatus: http.StatusServiceUnavailable,
	}}
	service, err := services.Get(ref.Namespace, ref.Name)
	if errors.Is(err, read.ErrNotFound) {
		findings.Add(report.Refusef(ReasonServiceNotFound, ref.Field, "Service %s/%s does not exist, so its requests fail", ref.Namespace, ref.Name).
			Fix("create it, or correct the name"))
		return resolved
	} else if err != nil {
		findings.Add(report.Refusef(ReasonServiceUnreadable, ref.Field, "Service %s/%s %v", ref.Namespace, ref.Name, err).
			Fix("check the controller's role and log"))
		return resolved
	}
	resolved.Service = service
	resolved.Port = findPort(service, ref)
	if resolved.Port == nil {
		findings.Add(report.Refusef(ReasonPortNotFound, ref.Field, "Service %s/%s has no %s port %s, so its requests fail",
			ref.Namespace, ref.Name, ref.protocol(), ref.Port.String()).Fix("%s", portChoices(service, ref)))
		return resolved
	}
	resolved.Backend.Service.Port, resolved.Backend.FailStatus = resolved.Port.Port, 0
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		number := resolved.Port.Port
		if target := resolved.Port.TargetPort.IntVal; target != 0 {
			number = target
		}
		resolved.Backend.Address = HostPort(service.Spec.ExternalName, number)
	}
	return resolved
}

// HostPort joins a host and a port number.
func HostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

func (r Ref) protocol() corev1.Protocol {
	if r.UDP {
		return corev1.ProtocolUDP
	}
	return corev1.ProtocolTCP
}

func protocolOf(port *corev1.ServicePort) corev1.Protocol {
	if port.Protocol == "" {
		return corev1.ProtocolTCP
	}
	return port.Protocol
}

func findPort(service *corev1.Service, ref Ref) *corev1.ServicePort {
	var byTarget *corev1.ServicePort
	for i := range service.Spec.Ports {
		port := &service.Spec.Ports[i]
		switch {
		case protocolOf(port) != ref.protocol():
		case ref.Port == intstr.FromInt32(port.Port), port.Name != "" && ref.Port == intstr.FromString(port.Name):
			return port
		case ref.OrTargetPort && byTarget == nil && ref.Port == port.TargetPort:
			byTarget = port
		}
	}
	// An ExternalName Service need not list its ports.
	if byTarget == nil && service.Spec.Type == corev1.ServiceTypeExternalName && ref.Port.IntVal > 0 {
		return &corev1.ServicePort{Port: ref.Port.IntVal, Protocol: ref.protocol()}
	}
	return byTarget
}

func portChoices(service *corev1.Service, ref Ref) string {
	var choices []string
	for i := range service.Spec.Ports {
		if port := &service.Spec.Ports[i]; protocolOf(port) == ref.protocol() {
			choices = append(choices, strings.TrimSpace(strconv.Itoa(int(port.Port))+" "+port.Name))
		}
	}
	if len(choices) == 0 {
		return "add the port to the Service"
	}
	return "use one of its ports: " + strings.Join(choices, ", ")
}

// FollowAppProtocol sets the backend's protocol from its port's appProtocol.
// TLS is then unverified, since nothing names a CA.
func (r *Resolved) FollowAppProtocol() {
	if r.Port == nil || r.Port.AppProtocol == nil {
		return
	}
	switch strings.ToLower(*r.Port.AppProtocol) {
	case "kubernetes.io/h2c", "h2c", "grpc":
		r.Backend.Protocol = routing.HTTP2
	case "kubernetes.io/wss", "https":
		r.Backend.TLS = &routing.BackendTLS{}
		if r.Service.Spec.Type == corev1.ServiceTypeExternalName {
			r.Backend.TLS.ServerName, r.Backend.TLS.SendSNI = strings.TrimSuffix(r.Service.Spec.ExternalName, "."), true
		}
	}
}
