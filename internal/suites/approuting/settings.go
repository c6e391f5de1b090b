// Package approuting gives an annotated Service its Ingress, and an Ingress its
// certificate from Azure Key Vault and its way into Open Service Mesh.
package approuting

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	azure = "kubernetes.azure.com/"
	nginx = "nginx.ingress.kubernetes.io/"

	hostAnnotation        = azure + "ingress-host"
	uriAnnotation         = azure + "tls-cert-keyvault-uri"
	accountAnnotation     = azure + "service-account-name"
	disableMeshAnnotation = azure + "insecure-disable-osm"
	useMeshAnnotation     = azure + "use-osm-mtls"
	managedTLSAnnotation  = azure + "tls-cert-keyvault-managed"
	identityAnnotation    = azure + "tls-cert-service-account"

	reasonInvalid         = "InvalidInput"
	reasonMeshUnavailable = "MeshUnavailable"
)

// Settings are the suite's flags.
type Settings struct {
	// Class is that of derived Ingresses, and of those that get certificates.
	Class string

	// Cloud is a key of VaultDomains.
	Cloud    string
	TenantID string
	// Identity is the client ID of the nodes' managed identity that reads Key Vault.
	Identity string
	// WorkloadIdentity runs a placeholder as the service account that its Ingress names.
	WorkloadIdentity bool
	// Trusted may read, with the nodes' identity, a certificate that another namespace has.
	Trusted     tenancy.Trusted
	LastReaders *LastReaders

	Image         string
	PriorityClass string
	Affinity      *corev1.Affinity
	Tolerations   []corev1.Toleration

	DisableMesh bool
	// Proxy is the Service whose pods the mesh lets in.
	Proxy types.NamespacedName
}

// ClassInputs is what Managed reads.
type ClassInputs struct{ Settings Settings }

// Managed reports whether an Ingress is of the suite's class.
func Managed(ingress *netv1.Ingress, in ClassInputs) bool {
	if name := ingress.Spec.IngressClassName; name != nil {
		return *name == in.Settings.Class
	}
	return ingress.Annotations[class.Annotation] == in.Settings.Class
}

// managedLabels are those that AKS's own operator sets, and that tools select by.
func managedLabels() map[string]string {
	return map[string]string{"app.kubernetes.io/managed-by": "aks-app-routing-operator", azure + "managedby": "aks"}
}

// switched reads a boolean annotation. Text that is not one is reported, and counts as ifInvalid.
func switched(annotations map[string]string, name string, ifInvalid bool, findings *report.Findings) bool {
	if annotations[name] == "" {
		return false
	}
	value, err := strconv.ParseBool(annotations[name])
	if err != nil {
		findings.Add(report.Warnf(reasonInvalid, report.AnnotationField(name), "%q is not a boolean, and counts as %t", annotations[name], ifInvalid).
			Fix(`write "true" or "false"`))
		return ifInvalid
	}
	return value
}
