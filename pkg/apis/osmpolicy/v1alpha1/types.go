// Package v1alpha1 is the part of Open Service Mesh's policy API that Signalbox
// writes. The mesh installs the CRD.
//
// +kubebuilder:object:generate=true
// +kubebuilder:skip
package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GroupName is the API group.
const GroupName = "policy.openservicemesh.io"

// +kubebuilder:object:root=true

// IngressBackend lets an ingress controller into the mesh.
type IngressBackend struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              Spec `json:"spec,omitempty"`
}

// Spec says who may reach what.
type Spec struct {
	Backends []Backend `json:"backends"`
	Sources  []Source  `json:"sources"`
}

// Backend is a port of a Service's pods.
type Backend struct {
	Name string `json:"name"`
	Port Port   `json:"port"`
	TLS  TLS    `json:"tls"`
}

// Port is the pod's port, not the Service's.
type Port struct {
	Number   int32  `json:"number"`
	Protocol string `json:"protocol"`
}

// TLS says how clients are checked.
type TLS struct {
	SkipClientCertValidation bool `json:"skipClientCertValidation"`
}

// Source is a Service or a principal.
type Source struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

// +kubebuilder:object:root=true

// IngressBackendList is a list of them.
type IngressBackendList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []IngressBackend `json:"items"`
}
