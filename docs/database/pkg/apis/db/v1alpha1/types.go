// Package v1alpha1 is the first version of the example's API.
//
// +kubebuilder:object:generate=true
// +groupName=db.example.com
package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`

// Database is a server with a volume and a password.
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              DatabaseSpec   `json:"spec"`
	Status            DatabaseStatus `json:"status,omitempty"`
}

// DatabaseSpec is what the user asks for.
type DatabaseSpec struct {
	// Image has the commands migrate and serve.
	// +kubebuilder:validation:MinLength=1
	Image string `json:"image"`
	// ConfigMap names the server's settings.
	ConfigMap string `json:"configMap"`
	// DiskSize is what v1 calls storage.
	// +kubebuilder:default="1Gi"
	DiskSize *resource.Quantity `json:"diskSize,omitempty"`
}

// DatabaseStatus is what the operator has done.
type DatabaseStatus struct {
	// ObservedGeneration is the generation that this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Ready, Reconciling and Stalled.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// +kubebuilder:object:root=true

// DatabaseList is a list of them.
type DatabaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Database `json:"items"`
}
