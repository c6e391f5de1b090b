package approuting

import (
	"encoding/json"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"

	"github.com/signalbox-dev/signalbox/internal/tenancy"
	secretsstore "github.com/signalbox-dev/signalbox/pkg/apis/secretsstore/v1"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	namePrefix         = "keyvault-"
	nodeIdentity       = "useVMManagedIdentity"
	clientIDAnnotation = "azure.workload.identity/client-id"
)

// VaultDomains gives the domain of Key Vault in each Azure cloud.
var VaultDomains = map[string]string{
	"AzurePublicCloud":       "vault.azure.net",
	"AzureChinaCloud":        "vault.azure.cn",
	"AzureUSGovernmentCloud": "vault.usgovcloudapi.net",
}

var (
	vaultPattern = regexp.MustCompile(`^[A-Za-z0-9-]{3,24}$`)
	pathPattern  = regexp.MustCompile(`^/(?:certificates|secrets)/([A-Za-z0-9-]{1,127})(?:/([A-Za-z0-9]*))?$`)
)

type certificate struct{ vault, name, version string }

func (s Settings) parseCertificate(uri string) (certificate, *report.Finding) {
	fault := func(problem string) (certificate, *report.Finding) {
		// The text is not repeated, since a URI may carry a token.
		return certificate{}, new(report.Refusef(reasonInvalid, report.AnnotationField(uriAnnotation), "%s", problem).
			Fix("write https://VAULT.%s/certificates/NAME, with /VERSION if you want one", VaultDomains[s.Cloud]))
	}
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "https" {
		return fault("this is not a plain https URI")
	}
	if parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "" {
		return fault("this is not a plain https URI")
	}
	vault, domain, _ := strings.Cut(parsed.Host, ".")
	path := pathPattern.FindStringSubmatch(parsed.EscapedPath())
	switch {
	case !strings.EqualFold(domain, VaultDomains[s.Cloud]):
		return fault("the host is not a Key Vault of " + s.Cloud)
	case !vaultPattern.MatchString(vault):
		return fault("a vault's name is 3 to 24 letters, digits and hyphens")
	case path == nil:
		return fault("the path does not name a certificate, in 1 to 127 letters, digits and hyphens")
	}
	return certificate{vault: vault, name: path[1], version: path[2]}, nil
}

// objects is the provider's parameter of that name: JSON inside JSON. Only the type "secret" includes the private key.
func (c certificate) objects() string {
	object := map[string]string{"objectName": c.name, "objectType": "secret"}
	if c.version != "" {
		object["objectVersion"] = c.version
	}
	inner, _ := json.Marshal(object) // Strings cannot fail.
	outer, _ := json.Marshal(map[string][]string{"array": {string(inner)}})
	return string(outer)
}

// certificateName names an Ingress's SecretProviderClass, Secret and placeholder.
func certificateName(ingress string) string {
	name := namePrefix + ingress
	return strings.TrimRight(name[:min(len(name), validation.DNS1123SubdomainMaxLength)], ".-")
}

// VaultInputs is what Certificate reads.
type VaultInputs struct {
	Settings Settings
	Accounts read.Reader[corev1.ServiceAccount]
	Events   read.Reader[corev1.Event]
	Classes  read.Children[secretsstore.SecretProviderClass]
	Clock    clock.PassiveClock
	Drivers  read.Reader[appsv1.DaemonSet]
}

// VaultChildren is what an Ingress with a Key Vault URI gets.
type VaultChildren struct {
	Class *secretsstore.SecretProviderClass
	TLS   []children.Edit[netv1.Ingress]
}

// Certificate has the CSI driver keep the Ingress's certificate in a Secret.
func Certificate(ingress *netv1.Ingress, in VaultInputs) (result derive.Result[VaultChildren]) {
	uri := ingress.Annotations[uriAnnotation]
	if uri == "" {
		return result
	}
	cert, fault := in.Settings.parseCertificate(uri)
	if fault != nil {
		return derive.Release[VaultChildren](*fault)
	}
	parameters, fault := in.identity(ingress)
	if fault != nil {
		return derive.Release[VaultChildren](*fault)
	}
	if parameters[nodeIdentity] != "" {
		if held, recheck := in.heldByOthers(ingress.Namespace, cert); held {
			result = derive.Release[VaultChildren](report.Refusef("CertificateTaken", report.AnnotationField(uriAnnotation), "another namespace reads this certificate, with its private key").
				Fix("read it with your own identity, by %s, or %s", identityAnnotation, tenancy.Remedy(ingress.Namespace)))
			result.RequeueAfter = recheck
			return result
		}
	}
	if in.Settings.TenantID == "" {
		result.Findings.Add(report.Warnf("NotConfigured", "", "the certificate cannot be fetched without an Azure tenant").Fix("start the manager with --azure-tenant-id"))
	}
	parameters["keyvaultName"], parameters["objects"] = cert.vault, cert.objects()
	parameters["tenantId"], parameters["cloudName"] = in.Settings.TenantID, in.Settings.Cloud

	name := certificateName(ingress.Name)
	result.Children.Class = &secretsstore.SecretProviderClass{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: managedLabels()},
		Spec: secretsstore.Spec{Provider: "azure", Parameters: parameters, SecretObjects: []secretsstore.SecretObject{{
			SecretName: name, Type: string(corev1.SecretTypeTLS),
			Data: []secretsstore.SecretData{{ObjectName: cert.name, Key: corev1.TLSPrivateKeyKey}, {ObjectName: cert.name, Key: corev1.TLSCertKey}},
		}}},
	}
	if strings.EqualFold(ingress.Annotations[managedTLSAnnotation], "true") {
		result.Children.TLS = []children.Edit[netv1.Ingress]{{Of: ingress, Change: useForAllHosts}}
	}
	if cert.version == "" {
		result.Findings.Add(rotationOff(in.Drivers)...)
	}
	result.Findings.Add(mountFailures(in.Events, ingress.Namespace, ingress.Name)...)
	return result
}

// Key Vault's names ignore case.
func certificateKey(vault, name string) string { return strings.ToLower(vault + "/" + name) }

var classesByCertificate = &read.Index[secretsstore.SecretProviderClass]{Keys: func(class *secretsstore.SecretProviderClass) (keys []string) {
	for _, secret := range class.Spec.SecretObjects {
		if len(secret.Data) > 0 {
			keys = append(keys, certificateKey(class.Spec.Parameters["keyvaultName"], secret.Data[0].ObjectName))
		}
	}
	return keys
}}

// heldByOthers reports whether only other namespaces have the certificate, or had it until just now. The nodes'
// identity would give its key to any that asks. recheck is when a hold ends.
func (in VaultInputs) heldByOthers(namespace string, cert certificate) (held bool, recheck time.Duration) {
	key := certificateKey(cert.vault, cert.name)
	classes, err := in.Classes.Find(classesByCertificate, "", key)
	if err != nil {
		return true, 0
	}
	if len(classes) == 0 {
		last, left := in.Settings.LastReaders.held(key, in.Clock.Now())
		return last != "" && !in.Settings.Trusted.Allows(namespace, last), left
	}
	// A trusted namespace needs no hold.
	reader := max(0, slices.IndexFunc(classes, func(class *secretsstore.SecretProviderClass) bool {
		return !in.Settings.Trusted.Allows(class.Namespace, "")
	}))
	in.Settings.LastReaders.note(key, classes[reader].Namespace)
	for _, class := range classes {
		switch {
		case class.Namespace != namespace:
			held = held || !in.Settings.Trusted.Allows(namespace, class.Namespace)
		case class.Spec.Parameters[nodeIdentity] != "":
			return false, 0
		}
	}
	return held, 0
}

// identity returns the parameters that say who reads the vault.
func (in VaultInputs) identity(ingress *netv1.Ingress) (map[string]string, *report.Finding) {
	name, field := ingress.Annotations[identityAnnotation], report.AnnotationField(identityAnnotation)
	if name == "" {
		return map[string]string{nodeIdentity: "true", "userAssignedIdentityID": in.Settings.Identity}, nil
	}
	account, err := in.Accounts.Get(ingress.Namespace, name)
	switch {
	case errors.Is(err, read.ErrNotFound):
		return nil, new(report.Refusef(reasonInvalid, field, "there is no ServiceAccount %q", name).Fix("create it in this namespace"))
	case err != nil:
		return nil, new(report.Refusef(reasonInvalid, field, "the ServiceAccount %q %v", name, err))
	case account.Annotations[clientIDAnnotation] == "":
		return nil, new(report.Refusef(reasonInvalid, field, "the ServiceAccount %q has no workload identity", name).Fix("annotate it with %s", clientIDAnnotation))
	}
	return map[string]string{"clientID": account.Annotations[clientIDAnnotation]}, nil
}

func useForAllHosts(ingress *netv1.Ingress) {
	entry := netv1.IngressTLS{SecretName: certificateName(ingress.Name)}
	for _, rule := range ingress.Spec.Rules {
		if rule.Host != "" && !slices.Contains(entry.Hosts, rule.Host) {
			entry.Hosts = append(entry.Hosts, rule.Host)
		}
	}
	ingress.Spec.TLS = []netv1.IngressTLS{entry}
}
