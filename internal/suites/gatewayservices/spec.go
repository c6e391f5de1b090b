package gatewayservices

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// spec is that of a Gateway's Service, without its ports.
func (in Inputs) spec(gateway *gatewayv1.Gateway, parameters *v1alpha1.ServiceParameters) corev1.ServiceSpec {
	spec := corev1.ServiceSpec{Type: cmp.Or(parameters.Type, in.Settings.Type), Selector: in.Settings.ProxyLabels, IPFamilies: parameters.IPFamilies}
	if parameters.IPFamilyPolicy != "" {
		spec.IPFamilyPolicy = new(parameters.IPFamilyPolicy)
	}
	if spec.Type != corev1.ServiceTypeClusterIP {
		// Local keeps the client's address.
		spec.ExternalTrafficPolicy = cmp.Or(parameters.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyLocal)
	}
	// Never externalIPs, with which a Gateway could capture the cluster's traffic to any address.
	requested := layout.RequestedAddresses(gateway, gatewayv1.IPAddressType)
	if spec.Type != corev1.ServiceTypeLoadBalancer {
		if len(requested) > 0 && in.mayAskForClusterIPs(gateway, requested) {
			spec.ClusterIP, spec.ClusterIPs = requested[0], requested
		}
		return spec
	}
	if len(requested) > 0 {
		spec.LoadBalancerIP = requested[0]
	}
	if parameters.LoadBalancerClass != "" {
		spec.LoadBalancerClass = new(parameters.LoadBalancerClass)
	}
	ranges, _ := layout.AddressRanges(parameters.LoadBalancerSourceRanges) // The layout has checked them.
	for _, prefix := range ranges {
		spec.LoadBalancerSourceRanges = append(spec.LoadBalancerSourceRanges, prefix.String())
	}
	return spec
}

// mayAskForClusterIPs is false once the Service has others. They cannot change, and asking would block every other change.
func (in Inputs) mayAskForClusterIPs(gateway *gatewayv1.Gateway, requested []string) bool {
	service, err := in.Made.Get(in.Layout.Settings.Namespace, layout.ServiceName(gateway))
	if err != nil {
		return errors.Is(err, read.ErrNotFound)
	}
	return slices.Equal(service.Spec.ClusterIPs, requested)
}
