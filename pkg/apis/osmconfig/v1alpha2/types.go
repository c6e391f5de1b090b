// Package v1alpha2 is the part of Open Service Mesh's configuration that
// Signalbox edits. The mesh installs the CRD.
//
// +kubebuilder:object:generate=true
// +kubebuilder:skip
package v1alpha2

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GroupName is the API group.
const GroupName = "config.openservicemesh.io"

// +kubebuilder:object:root=true

// MeshConfig is the mesh's settings.
type MeshConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              Spec `json:"spec,omitempty"`
}

// Spec holds them.
type Spec struct {
	Certificate Certificate `json:"certificate,omitempty"`
}

// Certificate is about what the mesh issues.
type Certificate struct {
	IngressGateway *IngressGateway `json:"ingressGateway,omitempty"`
}

// IngressGateway is the client certificate that the mesh issues for an ingress controller.
type IngressGateway struct {
	SubjectAltNames  []string               `json:"subjectAltNames"`
	ValidityDuration string                 `json:"validityDuration"`
	Secret           corev1.SecretReference `json:"secret"`
}

// +kubebuilder:object:root=true

// MeshConfigList is a list of them.
type MeshConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []MeshConfig `json:"items"`
}
