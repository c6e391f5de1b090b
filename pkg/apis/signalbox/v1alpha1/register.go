// Package v1alpha1 holds Signalbox's own kinds, which say what the Gateway API has no field for.
//
// +kubebuilder:object:generate=true
// +groupName=signalbox.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupName is the API group of this package's kinds.
const GroupName = "signalbox.dev"

// The kinds, as references name them.
const (
	RoutePolicyKind       = "RoutePolicy"
	ListenerPolicyKind    = "ListenerPolicy"
	GatewayParametersKind = "GatewayParameters"
)

const (
	// IngressAddress is the type of address with which a Gateway asks to share the address of the Ingresses.
	IngressAddress = "signalbox.dev/ingress"
	// DefaultCertificateOption, set to "true" in a listener's tls.options, has it offer the default certificate of that address.
	DefaultCertificateOption = "signalbox.dev/default-certificate"
)

// SchemeGroupVersion is the group and version of this package's kinds.
var SchemeGroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion,
		&RoutePolicy{}, &RoutePolicyList{},
		&ListenerPolicy{}, &ListenerPolicyList{},
		&GatewayParameters{}, &GatewayParametersList{},
	)
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}

// AddressRange is an IP address, or a range such as 192.0.2.0/24.
//
// +kubebuilder:validation:MaxLength=49
// +kubebuilder:validation:Pattern=`^((25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])(\.(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])){3}(/(3[0-2]|[12]?[0-9]))?|[0-9a-fA-F]*:[0-9a-fA-F:.]+(/(12[0-8]|1[01][0-9]|[1-9]?[0-9]))?)$`
type AddressRange string

// StatusCode is an HTTP status of 400 or above.
//
// +kubebuilder:validation:Minimum=400
// +kubebuilder:validation:Maximum=599
type StatusCode int32

// SecretKeyReference names a value in a Secret of the policy's namespace.
type SecretKeyReference struct {
	// Name is the Secret's.
	//
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// Key is the value's. The field that holds this reference names the default.
	//
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key,omitempty"`
}
