package approuting

import (
	"cmp"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	osmpolicy "github.com/signalbox-dev/signalbox/pkg/apis/osmpolicy/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ServiceInputs is what Ingress reads.
type ServiceInputs struct {
	Settings Settings
	Backends read.Reader[osmpolicy.IngressBackend]
	Events   read.Reader[corev1.Event]
}

// ServiceChildren is what a Service gets.
type ServiceChildren struct{ Ingress *netv1.Ingress }

// Ingress returns the Ingress of an annotated Service. Without the annotations,
// or with a bad one, whatever was made before is left as it is.
func Ingress(service *corev1.Service, in ServiceInputs) derive.Result[ServiceChildren] {
	host, uri := service.Annotations[hostAnnotation], service.Annotations[uriAnnotation]
	if host == "" || uri == "" || len(service.Spec.Ports) == 0 {
		return derive.Release[ServiceChildren]()
	}
	var findings report.Findings
	if !isHost(host) {
		findings.Add(report.Refusef(reasonInvalid, report.AnnotationField(hostAnnotation), "%q is not a host name", host).
			Fix("give one lower-case DNS name, with no scheme, port or path"))
	}
	if _, fault := in.Settings.parseCertificate(uri); fault != nil {
		findings.Add(*fault)
	}
	annotations := map[string]string{uriAnnotation: uri, nginx + "force-ssl-redirect": "true"}
	if !switched(service.Annotations, disableMeshAnnotation, false, &findings) {
		in.requireMTLS(service, annotations, &findings)
	}
	if findings.Refused() {
		return derive.Release[ServiceChildren](findings...)
	}
	findings.Add(mountFailures(in.Events, service.Namespace, service.Name)...)

	backend := netv1.IngressBackend{Service: &netv1.IngressServiceBackend{
		Name: service.Name, Port: netv1.ServiceBackendPort{Number: service.Spec.Ports[0].Port},
	}}
	return derive.Result[ServiceChildren]{Findings: findings, Children: ServiceChildren{Ingress: &netv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Name: service.Name, Annotations: annotations},
		Spec: netv1.IngressSpec{
			IngressClassName: &in.Settings.Class,
			TLS:              []netv1.IngressTLS{{Hosts: []string{host}, SecretName: certificateName(service.Name)}},
			Rules: []netv1.IngressRule{{Host: host, IngressRuleValue: netv1.IngressRuleValue{HTTP: &netv1.HTTPIngressRuleValue{
				Paths: []netv1.HTTPIngressPath{{Path: "/", PathType: new(netv1.PathTypePrefix), Backend: backend}},
			}}}},
		},
	}}}
}

// requireMTLS asks for mTLS even with no mesh to give it: the route then fails, and is never sent in plain text.
func (in ServiceInputs) requireMTLS(service *corev1.Service, annotations map[string]string, findings *report.Findings) {
	account := cmp.Or(service.Annotations[accountAnnotation], "default")
	if len(validation.IsDNS1123Subdomain(account)) > 0 {
		findings.Add(report.Refusef(reasonInvalid, report.AnnotationField(accountAnnotation), "%q is not a service account's name", account).
			Fix("name the account that the Service's pods run as"))
	}
	if missing := in.Settings.meshMissing(in.Backends); missing != "" {
		findings.Add(report.Warnf(reasonMeshUnavailable, "", "mTLS to the backend is required but may be unavailable: %s", missing).
			Fix(`install Open Service Mesh, or set %s to "true" to send plain HTTP`, disableMeshAnnotation))
	}
	annotations[useMeshAnnotation] = "true"
	annotations[nginx+"backend-protocol"] = "HTTPS"
	annotations[nginx+"proxy-ssl-secret"] = meshNamespace + "/" + clientSecret
	annotations[nginx+"proxy-ssl-verify"] = "on"
	annotations[nginx+"proxy-ssl-name"] = account + "." + service.Namespace + ".cluster.local"
}

func isHost(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return false
	}
	return len(validation.IsDNS1123Subdomain(host)) == 0 || len(validation.IsWildcardDNS1123Subdomain(host)) == 0
}
