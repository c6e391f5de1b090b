package layout

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/cidr"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// Compatibility says whose Ingresses a Gateway's HTTPRoutes behave like. Its zero value is nobody's.
type Compatibility struct {
	Enabled bool
	Dialect routing.Dialect
	// NginxSettings are those of the parameters with this Namespace and Name.
	NginxSettings   map[string]string
	Namespace, Name string
}

type parameters struct {
	service       v1alpha1.ServiceParameters
	compatibility Compatibility
}

// RefuseClass says why a class of ours cannot be used, or returns nil.
func (in Inputs) RefuseClass(class *gatewayv1.GatewayClass) *Fault {
	_, refused := in.classParameters(class)
	return refused
}

func (in Inputs) classParameters(class *gatewayv1.GatewayClass) (*v1alpha1.GatewayParameters, *Fault) {
	const field = "spec.parametersRef"
	ref := class.Spec.ParametersRef
	if ref == nil {
		return nil, nil
	}
	return in.readParameters(gatewayv1.LocalParametersReference{Group: ref.Group, Kind: ref.Kind, Name: ref.Name}, string(ptr.Deref(ref.Namespace, "")), field)
}

func (in Inputs) readParameters(ref gatewayv1.LocalParametersReference, namespace, field string) (*v1alpha1.GatewayParameters, *Fault) {
	const invalid = gatewayv1.GatewayReasonInvalidParameters
	if ref.Group != v1alpha1.GroupName || ref.Kind != v1alpha1.GatewayParametersKind {
		return nil, Faultf(invalid, field, "the kind %s.%s cannot hold parameters", ref.Kind, ref.Group).
			Fix("name a %s of the group %s, or remove the field", v1alpha1.GatewayParametersKind, v1alpha1.GroupName)
	}
	if namespace == "" {
		return nil, Faultf(invalid, field, "no namespace is named").Fix("add that of the %s", ref.Kind)
	}
	found, err := in.Parameters.Get(namespace, ref.Name)
	switch {
	case errors.Is(err, read.ErrNotFound):
		return nil, Faultf(invalid, field, "%s %s/%s does not exist", ref.Kind, namespace, ref.Name).Fix("create it, or correct the name")
	case err != nil:
		return nil, Faultf(invalid, field, "%s %s/%s %v", ref.Kind, namespace, ref.Name, err).Fix("check the controller's role and log")
	case found.Spec.Service == nil:
		return found, nil
	}
	if _, err := AddressRanges(found.Spec.Service.LoadBalancerSourceRanges); err != nil {
		return nil, Faultf(invalid, field, "in the loadBalancerSourceRanges of %s %s/%s, %v", ref.Kind, namespace, ref.Name, err).Fix("correct it")
	}
	return found, nil
}

// parametersOf lays the Gateway's parameters over its class's.
func (in Inputs) parametersOf(gateway *gatewayv1.Gateway, class *gatewayv1.GatewayClass) (merged parameters, refused *Fault) {
	defaults, refused := in.classParameters(class)
	if refused != nil {
		return merged, Faultf(gatewayv1.GatewayReasonInvalidParameters, "spec.gatewayClassName", "GatewayClass %s is not accepted", class.Name).Fix("see its status")
	}
	merged.overlay(defaults)
	infrastructure := gateway.Spec.Infrastructure
	if infrastructure == nil || infrastructure.ParametersRef == nil {
		return merged, nil
	}
	own, refused := in.readParameters(*infrastructure.ParametersRef, gateway.Namespace, "spec.infrastructure.parametersRef")
	merged.overlay(own)
	return merged, refused
}

var dialects = map[v1alpha1.Compatibility]routing.Dialect{
	v1alpha1.CompatibleWithIngress:      routing.Standard,
	v1alpha1.CompatibleWithIngressNginx: routing.Nginx,
	v1alpha1.CompatibleWithKong:         routing.Kong,
}

func (p *parameters) overlay(object *v1alpha1.GatewayParameters) {
	if object == nil {
		return
	}
	spec := &object.Spec
	if spec.Compatibility != "" {
		dialect, enabled := dialects[spec.Compatibility]
		p.compatibility = Compatibility{Enabled: enabled, Dialect: dialect, NginxSettings: spec.NginxSettings, Namespace: object.Namespace, Name: object.Name}
	}
	if spec.Service == nil {
		return
	}
	own, service := spec.Service, &p.service
	service.Type = cmp.Or(own.Type, service.Type)
	service.LoadBalancerClass = cmp.Or(own.LoadBalancerClass, service.LoadBalancerClass)
	service.ExternalTrafficPolicy = cmp.Or(own.ExternalTrafficPolicy, service.ExternalTrafficPolicy)
	service.IPFamilyPolicy = cmp.Or(own.IPFamilyPolicy, service.IPFamilyPolicy)
	if own.IPFamilies != nil {
		service.IPFamilies = own.IPFamilies
	}
	// The class's ranges are its administrator's guard.
	if service.LoadBalancerSourceRanges == nil {
		service.LoadBalancerSourceRanges = own.LoadBalancerSourceRanges
	}
	if service.Annotations == nil {
		service.Annotations = map[string]string{}
	}
	maps.Copy(service.Annotations, own.Annotations)
}

// AddressRanges parses addresses and CIDRs.
func AddressRanges(written []v1alpha1.AddressRange) (ranges []netip.Prefix, err error) {
	for _, text := range written {
		prefix, err := cidr.Parse(string(text))
		if err != nil {
			return nil, fmt.Errorf("%.60q is not an IP address or CIDR", text)
		}
		ranges = append(ranges, prefix)
	}
	return ranges, nil
}
