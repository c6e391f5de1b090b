package nginx

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/configmap"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Global serves what belongs to no Ingress: the proxy's own settings, the default backend, and TCP and UDP services.
func Global(in Inputs) *routing.Config {
	config := &routing.Config{}
	if in.Settings.Named || in.Class.Serves(routing.Nginx) {
		c := in.clusterOf(routing.Nginx)
		config.Findings = slices.Clone(c.Findings)
		if c.Exists {
			config.Server = new(c.Server)
			config.Server.Source = c.Data
			c.AddServers(config)
		}
		if path := in.Settings.HealthCheckPath; path != "" {
			config.Routes = append(config.Routes, healthCheckRoute(path))
		}
	}
	if name := in.Settings.DefaultBackend; name.Name != "" {
		config.Routes = append(config.Routes, routing.Route{
			Fallback: true, Implicit: true, Field: "--default-backend-service", Policy: &routing.Policy{Dialect: routing.Nginx},
			Match:    routing.Match{Path: routing.PathMatch{Type: routing.PathPrefix, Value: "/"}},
			Backends: []routing.Backend{in.firstPort(name, "--default-backend-service", &config.Findings)},
		})
	}
	in.addStreams(config, in.Settings.TCPServices, corev1.ProtocolTCP)
	in.addStreams(config, in.Settings.UDPServices, corev1.ProtocolUDP)
	return config
}

func (in Inputs) addStreams(config *routing.Config, name types.NamespacedName, protocol corev1.Protocol) {
	udp := protocol == corev1.ProtocolUDP
	if name.Name == "" {
		return
	}
	object, err := in.ConfigMaps.Get(name.Namespace, name.Name)
	if err != nil {
		config.Findings.Add(report.Refusef(reason.ConfigMapNotFound, "", "ConfigMap %s: %v, so its ports are not served", name, err).Fix("create it, or correct the flag"))
		return
	}
	for key, text := range configmap.Entries(object.Data) {
		field := "ConfigMap " + name.String() + ", " + configmap.Field(key)
		service, err := readStreamService(key, text)
		if err != nil {
			config.Findings.Add(report.Refusef(reason.ControllerConfigMap, field, "%v, so this port is not served", err).Fix("write PORT: NAMESPACE/SERVICE:PORT"))
			continue
		}
		service.ref.UDP = udp
		service.ref.Field = field
		port := routing.Port{Number: service.port, UDP: udp}
		listener := routing.Listener{
			Port: port.Number, PublicPort: port.Number, Protocol: routing.ListenTCP, Scope: routing.Scope("nginx/" + port.String()), Field: field, ProxyProtocol: service.decode && !udp,
		}
		if udp {
			listener.Protocol = routing.ListenUDP
		}
		config.Listeners = append(config.Listeners, listener)
		config.Streams = append(config.Streams, routing.Stream{
			Scope: listener.Scope, Field: field, ProxyProtocol: service.encode && !udp,
			Backends: []routing.Backend{backend.Resolve(in.Services, service.ref, &config.Findings).Backend},
		})
	}
}

type streamService struct {
	port           int32
	ref            backend.Ref
	decode, encode bool
}

// readStreamService reads an entry such as 5432: db/postgres:5432:PROXY:PROXY.
func readStreamService(key, text string) (service streamService, err error) {
	port, err := strconv.ParseUint(key, 10, 16)
	if err != nil || port == 0 {
		return service, errors.New("the key is not a port")
	}
	parts := append(strings.Split(strings.TrimSpace(text), ":"), "", "", "")
	name, err := parse.NamespacedName(parts[0], "")
	if err != nil || parts[1] == "" {
		return service, fmt.Errorf("%q names no port of a Service", parse.Clip(text))
	}
	return streamService{
		port: int32(port), ref: backend.Ref{Namespace: name.Namespace, Name: name.Name, Port: intstr.Parse(parts[1])},
		decode: strings.EqualFold(parts[2], "PROXY"), encode: strings.EqualFold(parts[3], "PROXY"),
	}, nil
}

// CheckStreams says what is wrong with the entries of a ConfigMap of TCP or UDP services.
func CheckStreams(data map[string]string) (findings report.Findings) {
	for key, text := range configmap.Entries(data) {
		if _, err := readStreamService(key, text); err != nil {
			findings.Add(report.Refusef(reason.ControllerConfigMap, configmap.Field(key), "%v, so this port is not served", err).Fix("write PORT: NAMESPACE/SERVICE:PORT"))
		}
	}
	return findings
}
