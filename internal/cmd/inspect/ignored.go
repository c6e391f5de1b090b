package inspect

import (
	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	netv1 "k8s.io/api/networking/v1"
	netv1beta1 "k8s.io/api/networking/v1beta1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/manifest"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const reasonOtherClass = "OtherClass"

func (w *loaded) whyIgnored(object *manifest.Object) report.Finding {
	if object.Object.GetDeletionTimestamp() != nil {
		return report.Notef("Deleting", "metadata.deletionTimestamp", "it is being deleted")
	}
	if object.Kind.Group == gatewayv1.GroupName {
		settings, _ := suite.Provided[layout.Settings](w.Runtime())
		return report.Notef(reasonOtherClass, "spec", "it does not lead to a GatewayClass whose controller is %s", settings.Controller()).
			Fix("include its Gateway and GatewayClass")
	}
	name, field := classOf(object)
	if name == "" {
		return report.Notef(reasonOtherClass, "", "it names no class, and no class that is served is the default").Fix("name a class, or include the default IngressClass")
	}
	return report.Notef(reasonOtherClass, field, "its class %q is not served", name).Fix("add --ingress-class=%s", name)
}

func classOf(object *manifest.Object) (name, field string) {
	var named *string
	switch typed := object.Object.(type) {
	case *netv1.Ingress:
		named = typed.Spec.IngressClassName
	case *netv1beta1.Ingress:
		named = typed.Spec.IngressClassName
	case *extensionsv1beta1.Ingress:
		named = typed.Spec.IngressClassName
	}
	if named != nil && *named != "" {
		return *named, "spec.ingressClassName"
	}
	for _, key := range []string{"networking.knative.dev/ingress.class", "networking.knative.dev/ingress-class", class.Annotation} {
		name = object.Object.GetAnnotations()[key]
		if name != "" {
			return name, report.AnnotationField(key)
		}
	}
	return "", ""
}
