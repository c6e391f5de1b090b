// Package v1 is the part of the Secrets Store CSI driver's API that Signalbox
// writes. The driver installs the CRD.
//
// +kubebuilder:object:generate=true
// +kubebuilder:skip
package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GroupName is the API group.
const GroupName = "secrets-store.csi.x-k8s.io"

// +kubebuilder:object:root=true

// SecretProviderClass tells the driver what to fetch for a pod that mounts it.
type SecretProviderClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              Spec `json:"spec,omitempty"`
}

// Spec names the provider, and the Secrets to make.
type Spec struct {
	Provider      string            `json:"provider,omitempty"`
	Parameters    map[string]string `json:"parameters,omitempty"`
	SecretObjects []SecretObject    `json:"secretObjects,omitempty"`
}

// SecretObject is a Secret that the driver fills.
type SecretObject struct {
	SecretName string       `json:"secretName,omitempty"`
	Type       string       `json:"type,omitempty"`
	Data       []SecretData `json:"data,omitempty"`
}

// SecretData is one key of that Secret.
type SecretData struct {
	ObjectName string `json:"objectName,omitempty"`
	Key        string `json:"key,omitempty"`
}

// +kubebuilder:object:root=true

// SecretProviderClassList is a list of them.
type SecretProviderClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SecretProviderClass `json:"items"`
}
