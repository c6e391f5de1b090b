// Package alias is the example's logic.
package alias

import (
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/report"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	dnsv1 "example.com/aliases/pkg/apis/dns/v1"
)

// Children is what an Alias gets.
type Children struct{ Services []*corev1.Service }

// Services returns an ExternalName Service for each name.
func Services(alias *dnsv1.Alias, _ struct{}) (result derive.Result[Children]) {
	for _, name := range alias.Spec.Names {
		if len(validation.IsDNS1035Label(name)) > 0 {
			result.Findings.Add(report.Warnf("InvalidName", "spec.names", "%q cannot name a Service, and is skipped", name).
				Fix("use lower-case letters, digits and hyphens"))
			continue
		}
		result.Children.Services = append(result.Children.Services, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: alias.Spec.Host},
		})
	}
	return result
}
