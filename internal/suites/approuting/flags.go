package approuting

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/setup"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Flags are the suite's flags.
type Flags struct {
	settings            Settings
	required, preferred string
	tolerated           []string
}

// BindFlags implements setup.Flags.
func (f *Flags) BindFlags(o *setup.Options) {
	fs, s := o.Group("App routing"), &f.settings
	fs.StringVar(&s.Class, "app-routing-class", "webapprouting.kubernetes.azure.com", "Class of the derived Ingresses, and of those that get certificates from Key Vault.")
	fs.StringVar(&s.Cloud, "azure-cloud", "AzurePublicCloud", "One of "+azureClouds()+".")
	fs.StringVar(&s.TenantID, "azure-tenant-id", "", "Tenant of the vaults.")
	fs.StringVar(&s.Identity, "azure-identity", "", "Client ID of the nodes' managed identity that reads the vaults. Empty is the system-assigned one.")
	fs.BoolVar(&s.WorkloadIdentity, "azure-workload-identity", false, "Run a placeholder pod as the service account that its Ingress names.")
	fs.StringVar(&s.Image, "placeholder-image", "registry.k8s.io/pause:3.10", "Image of the pods that keep certificates mounted.")
	fs.StringVar(&s.PriorityClass, "placeholder-priority-class", "", "Their priority class.")
	fs.StringVar(&f.required, "placeholder-nodes", "kubernetes.io/os=linux", "Label selector of the nodes that they may run on.")
	fs.StringVar(&f.preferred, "placeholder-preferred-nodes", "", "Label selector of the nodes that they prefer.")
	fs.StringSliceVar(&f.tolerated, "placeholder-tolerations", nil, "Keys of the taints that they tolerate.")
	fs.BoolVar(&s.DisableMesh, "disable-osm", false, "Write nothing for Open Service Mesh. Services that need mTLS are told so.")
	fs.Var((*setup.ObjectFlag)(&s.Proxy), "osm-proxy-service", "Service of the proxy, which the mesh lets in. Without it, signalbox in the runtime namespace.")
}

func azureClouds() string {
	return strings.Join(slices.Sorted(maps.Keys(VaultDomains)), ", ")
}

// Complete implements setup.Flags.
func (f *Flags) Complete(o *setup.Options) error {
	s := &f.settings
	s.Trusted, s.LastReaders = o.Trusted, &LastReaders{Hold: o.Model.HostHold}
	switch {
	case len(validation.IsDNS1123Subdomain(s.Class)) > 0:
		return fmt.Errorf("--app-routing-class: %q cannot name an IngressClass", s.Class)
	case VaultDomains[s.Cloud] == "":
		return fmt.Errorf("--azure-cloud: %q is unknown; use one of %s", s.Cloud, azureClouds())
	case s.Image == "":
		return errors.New("--placeholder-image is empty; name an image that runs until it is stopped")
	}
	if s.Proxy.Name == "" {
		s.Proxy.Namespace, s.Proxy.Name = cmp.Or(o.RuntimeNamespace, setup.InstallNamespace), "signalbox"
	}
	for _, key := range f.tolerated {
		if len(validation.IsQualifiedName(key)) > 0 {
			return fmt.Errorf("--placeholder-tolerations: %q is not a taint's key; give no value or effect", key)
		}
		s.Tolerations = append(s.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}

	var affinity corev1.NodeAffinity
	if f.required != "" {
		term, err := nodeTerm("--placeholder-nodes", f.required)
		if err != nil {
			return err
		}
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}
	}
	if f.preferred != "" {
		term, err := nodeTerm("--placeholder-preferred-nodes", f.preferred)
		if err != nil {
			return err
		}
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: term}}
	}
	s.Affinity = &corev1.Affinity{NodeAffinity: &affinity}
	return nil
}

func nodeTerm(flag, text string) (term corev1.NodeSelectorTerm, err error) {
	selector, err := metav1.ParseToLabelSelector(text)
	if err != nil {
		return term, fmt.Errorf("%s: %w; write key=value, key, !key, key in (a,b) or key notin (a,b)", flag, err)
	}
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{selector.MatchLabels[key]}})
	}
	for _, e := range selector.MatchExpressions {
		term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOperator(e.Operator), Values: e.Values})
	}
	return term, nil
}

// Provide implements setup.Flags.
func (f *Flags) Provide(rt *suite.Runtime, _ *setup.Options) error {
	suite.Provide(rt, f.settings)
	return nil
}
