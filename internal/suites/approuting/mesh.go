package approuting

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	osmconfig "github.com/signalbox-dev/signalbox/pkg/apis/osmconfig/v1alpha2"
	osmpolicy "github.com/signalbox-dev/signalbox/pkg/apis/osmpolicy/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	meshNamespace = "kube-system"
	meshConfig    = "osm-mesh-config"
	clientSecret  = "osm-ingress-client-cert"
	// monitoredLabel puts a namespace into a mesh, which sees no endpoints elsewhere.
	monitoredLabel = "openservicemesh.io/monitored-by"
	// principal is the name in the client certificate.
	principal = "ingress-nginx.ingress.cluster.local"
)

var slicesByService = read.ByLabel[discoveryv1.EndpointSlice](discoveryv1.LabelServiceName)

// meshMissing says why there is no mesh to work with, or returns "".
func (s Settings) meshMissing(backends read.Reader[osmpolicy.IngressBackend]) string {
	switch {
	case s.DisableMesh:
		return "the manager runs with --disable-osm"
	case !backends.Served():
		return "the cluster does not serve the kind IngressBackend"
	}
	return ""
}

// MeshInputs is what Backend reads.
type MeshInputs struct {
	Settings   Settings
	Backends   read.Reader[osmpolicy.IngressBackend]
	Services   read.Reader[corev1.Service]
	Slices     read.Reader[discoveryv1.EndpointSlice]
	Namespaces read.Reader[corev1.Namespace]
}

// MeshChildren is what an Ingress with mTLS gets.
type MeshChildren struct{ Backend *osmpolicy.IngressBackend }

// Backend lets the proxy reach an Ingress's pods through the mesh.
func Backend(ingress *netv1.Ingress, in MeshInputs) (result derive.Result[MeshChildren]) {
	if !switched(ingress.Annotations, useMeshAnnotation, true, &result.Findings) {
		return result
	}
	if missing := in.Settings.meshMissing(in.Backends); missing != "" {
		return derive.Release[MeshChildren](append(result.Findings,
			report.Warnf(reasonMeshUnavailable, report.AnnotationField(useMeshAnnotation), "no IngressBackend is made: %s", missing).
				Fix("install Open Service Mesh, or let the proxy into your mesh yourself"))...)
	}
	var backends []osmpolicy.Backend
	for _, target := range serviceBackends(ingress) {
		for _, port := range in.podPorts(ingress, target, &result.Findings) {
			if backend := (osmpolicy.Backend{Name: target.Name, Port: osmpolicy.Port{Number: port, Protocol: "https"}}); !slices.Contains(backends, backend) {
				backends = append(backends, backend)
			}
		}
	}
	if len(backends) == 0 {
		return result
	}
	result.Findings.Add(in.proxyOutsideMesh(ingress.Namespace)...)
	result.Children.Backend = &osmpolicy.IngressBackend{
		ObjectMeta: metav1.ObjectMeta{Name: ingress.Name, Labels: managedLabels()},
		Spec: osmpolicy.Spec{Backends: backends, Sources: []osmpolicy.Source{
			{Kind: "Service", Name: in.Settings.Proxy.Name, Namespace: in.Settings.Proxy.Namespace},
			{Kind: "AuthenticatedPrincipal", Name: principal},
		}},
	}
	return result
}

// proxyOutsideMesh warns if the namespace's mesh cannot see the proxy's pods, and so will not let them in.
func (in MeshInputs) proxyOutsideMesh(namespace string) report.Findings {
	own, ownErr := in.Namespaces.Get("", namespace)
	proxy, err := in.Namespaces.Get("", in.Settings.Proxy.Namespace)
	if ownErr != nil || err != nil || own.Labels[monitoredLabel] == "" || own.Labels[monitoredLabel] == proxy.Labels[monitoredLabel] {
		return nil
	}
	return report.Findings{report.Warnf(reasonMeshUnavailable, report.AnnotationField(useMeshAnnotation), "the mesh will not let the proxy in, since it does not watch the namespace %s", proxy.Name).
		Fix("label that namespace %s=%s", monitoredLabel, own.Labels[monitoredLabel])}
}

func serviceBackends(ingress *netv1.Ingress) (backends []*netv1.IngressServiceBackend) {
	if fallback := ingress.Spec.DefaultBackend; fallback != nil {
		backends = append(backends, fallback.Service)
	}
	for _, rule := range ingress.Spec.Rules {
		if rule.HTTP != nil {
			for _, path := range rule.HTTP.Paths {
				backends = append(backends, path.Backend.Service)
			}
		}
	}
	return slices.DeleteFunc(backends, func(backend *netv1.IngressServiceBackend) bool { return backend == nil })
}

// podPorts returns the ports behind a Service's port, which are what the mesh matches.
func (in MeshInputs) podPorts(ingress *netv1.Ingress, target *netv1.IngressServiceBackend, findings *report.Findings) (ports []int32) {
	namespace, at := ingress.Namespace, -1
	service, err := in.Services.Get(namespace, target.Name)
	if err == nil {
		at = slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
			return port.Port == target.Port.Number || target.Port.Name != "" && port.Name == target.Port.Name
		})
	}
	if at < 0 {
		findings.Add(report.Warnf(reasonInvalid, "spec.rules", "the Service %q or its port is missing, so the mesh is not opened to it", target.Name).
			Fix("create it, or correct the backend"))
		return nil
	}
	port := service.Spec.Ports[at]
	if port.TargetPort.Type == intstr.Int {
		return []int32{port.TargetPort.IntVal}
	}
	found, _ := in.Slices.Find(slicesByService, namespace, service.Name) // A failed read stops the prune.
	for _, slice := range found {
		for _, endpoint := range slice.Ports {
			if endpoint.Name != nil && *endpoint.Name == port.Name && endpoint.Port != nil {
				ports = append(ports, *endpoint.Port)
			}
		}
	}
	if len(ports) == 0 {
		return in.openedPorts(ingress, service.Name)
	}
	slices.Sort(ports)
	return ports
}

// openedPorts are those that the mesh admits already. They stay while no EndpointSlice says what a port's name means.
func (in MeshInputs) openedPorts(ingress *netv1.Ingress, service string) (ports []int32) {
	existing, err := in.Backends.Get(ingress.Namespace, ingress.Name)
	if err != nil || !children.OwnedBy(existing, ingress) {
		return nil
	}
	for _, backend := range existing.Spec.Backends {
		if backend.Name == service {
			ports = append(ports, backend.Port.Number)
		}
	}
	return ports
}

// MeshEdits is what the mesh's configuration gets.
type MeshEdits struct {
	Config []children.Edit[osmconfig.MeshConfig]
}

// ClientCertificate has the mesh issue the certificate that the proxy presents.
func ClientCertificate(config *osmconfig.MeshConfig, in ClassInputs) (result derive.Result[MeshEdits]) {
	if in.Settings.DisableMesh || config.Namespace != meshNamespace || config.Name != meshConfig {
		return result
	}
	result.Children.Config = []children.Edit[osmconfig.MeshConfig]{{Of: config, Change: func(config *osmconfig.MeshConfig) {
		config.Spec.Certificate.IngressGateway = &osmconfig.IngressGateway{
			SubjectAltNames: []string{principal}, ValidityDuration: "24h",
			Secret: corev1.SecretReference{Namespace: meshNamespace, Name: clientSecret},
		}
	}}}
	return result
}
