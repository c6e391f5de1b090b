// Package v1 is the example's API.
//
// +kubebuilder:object:generate=true
// +groupName=dns.example.com
package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +kubebuilder:object:root=true

// Alias gives a host other names within the cluster.
type Alias struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              AliasSpec `json:"spec"`
}

// AliasSpec says which names lead where.
type AliasSpec struct {
	Host  string   `json:"host"`
	Names []string `json:"names"`
}

// +kubebuilder:object:root=true

// AliasList is a list of them.
type AliasList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Alias `json:"items"`
}
