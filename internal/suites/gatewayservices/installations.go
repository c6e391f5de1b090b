package gatewayservices

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/installation"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

var byName = &read.Index[corev1.Service]{Keys: func(service *corev1.Service) []string { return []string{service.Name} }}

// leftToAnother reports whether the Services of a Gateway that is not ours may be another installation's.
// Every installation sees them all as the Gateway's children, so pruning would delete those too.
func (in Inputs) leftToAnother(gateway *gatewayv1.Gateway) bool {
	class, err := in.Layout.Classes.Get("", string(gateway.Spec.GatewayClassName))
	if err != nil {
		return true
	}
	if !installation.IsAnyController(string(class.Spec.ControllerName), layout.Controller) {
		return false
	}
	// If the Gateway has just left us, the only Service is ours. Otherwise its new installation prunes ours.
	services, err := in.Made.Find(byName, "", layout.ServiceName(gateway))
	elsewhere := func(service *corev1.Service) bool { return service.Namespace != in.Layout.Settings.Namespace }
	return err != nil || len(services) == 0 || slices.ContainsFunc(services, elsewhere)
}
