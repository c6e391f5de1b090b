package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GatewayParameters are named by the parametersRef of a GatewayClass or a Gateway.
// The class's are defaults, which the Gateway's replace field by field. A change reaches existing Gateways at once.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=gatewayparameters,singular=gatewayparameters,categories=gateway-api
type GatewayParameters struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// Spec has the parameters.
	Spec GatewayParametersSpec `json:"spec"`
}

// GatewayParametersSpec has the parameters.
//
// +kubebuilder:validation:XValidation:rule="!has(self.nginxSettings) || has(self.compatibility) && self.compatibility == 'IngressNginx'",message="nginxSettings needs compatibility: IngressNginx"
type GatewayParametersSpec struct {
	// Service describes the Service that gives a Gateway its address.
	Service *ServiceParameters `json:"service,omitempty"`
	// Compatibility has the Gateway's HTTPRoutes behave as the Ingresses of a class do: its reading of paths, its defaults,
	// its headers and its error pages. It is None, the default, Ingress, IngressNginx or Kong.
	Compatibility Compatibility `json:"compatibility,omitempty"`
	// NginxSettings are keys of ingress-nginx's ConfigMap, for this Gateway's routes.
	//
	// +kubebuilder:validation:MaxProperties=128
	NginxSettings map[string]string `json:"nginxSettings,omitempty"`
}

// Compatibility names the Ingress class whose behaviour is kept.
//
// +kubebuilder:validation:Enum=None;Ingress;IngressNginx;Kong
type Compatibility string

// The values of Compatibility.
const (
	CompatibleWithNone         Compatibility = "None"
	CompatibleWithIngress      Compatibility = "Ingress"
	CompatibleWithIngressNginx Compatibility = "IngressNginx"
	CompatibleWithKong         Compatibility = "Kong"
)

// ServiceParameters have the names and meanings of a Service's own fields.
//
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type == 'LoadBalancer' || !(has(self.loadBalancerClass) || has(self.loadBalancerSourceRanges))",message="loadBalancerClass and loadBalancerSourceRanges need the type LoadBalancer"
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'ClusterIP' || !has(self.externalTrafficPolicy)",message="a ClusterIP Service has no externalTrafficPolicy"
// +kubebuilder:validation:XValidation:rule="!has(self.ipFamilies) || size(self.ipFamilies) < 2 || has(self.ipFamilyPolicy) && self.ipFamilyPolicy != 'SingleStack'",message="two ipFamilies need a dual-stack ipFamilyPolicy"
type ServiceParameters struct {
	// Type is LoadBalancer, NodePort or ClusterIP. The default is --gateway-service-type.
	//
	// +kubebuilder:validation:Enum=LoadBalancer;NodePort;ClusterIP
	Type corev1.ServiceType `json:"type,omitempty"`
	// Annotations configure the load balancer. Those of the Gateway's spec.infrastructure come first.
	//
	// +kubebuilder:validation:MaxProperties=64
	Annotations map[string]string `json:"annotations,omitempty"`
	// LoadBalancerClass picks the load balancer's controller. Kubernetes does not let it change on an existing Service.
	//
	// +kubebuilder:validation:MaxLength=253
	LoadBalancerClass string `json:"loadBalancerClass,omitempty"`
	// LoadBalancerSourceRanges are the only clients that the load balancer admits. A Gateway cannot replace its class's.
	//
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1024
	LoadBalancerSourceRanges []AddressRange `json:"loadBalancerSourceRanges,omitempty"`
	// ExternalTrafficPolicy is Local, the default, which keeps clients' addresses, or Cluster.
	//
	// +kubebuilder:validation:Enum=Local;Cluster
	ExternalTrafficPolicy corev1.ServiceExternalTrafficPolicy `json:"externalTrafficPolicy,omitempty"`
	// IPFamilies are IPv4, IPv6 or both, the primary one first.
	//
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:items:Enum=IPv4;IPv6
	// +listType=set
	IPFamilies []corev1.IPFamily `json:"ipFamilies,omitempty"`
	// IPFamilyPolicy is SingleStack, PreferDualStack or RequireDualStack.
	//
	// +kubebuilder:validation:Enum=SingleStack;PreferDualStack;RequireDualStack
	IPFamilyPolicy corev1.IPFamilyPolicy `json:"ipFamilyPolicy,omitempty"`
}

// GatewayParametersList is a list of GatewayParameters.
//
// +kubebuilder:object:root=true
type GatewayParametersList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []GatewayParameters `json:"items"`
}
