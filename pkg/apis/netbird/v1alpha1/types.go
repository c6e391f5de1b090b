// Package v1alpha1 is the newer half of the NetBird operator's API.
//
// +kubebuilder:object:generate=true
// +groupName=netbird.io
package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Progress is the part of a status that these kinds share.
type Progress struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// GroupReference names a group in one of three ways.
// +kubebuilder:validation:XValidation:rule="has(self.id) != has(self.name) != has(self.localRef) && !(has(self.id) && has(self.name))",message="set exactly one of id, name and localRef"
type GroupReference struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	// LocalRef is a Group in the same namespace.
	LocalRef *corev1.LocalObjectReference `json:"localRef,omitempty"`
}

// GroupSpec names the group.
type GroupSpec struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// GroupStatus holds the group's ID.
type GroupStatus struct {
	Progress `json:",inline"`
	GroupID  string `json:"groupID,omitempty"`
}

// SetupKeySpec describes the key.
type SetupKeySpec struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Ephemeral bool `json:"ephemeral"`
	// +kubebuilder:default=false
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	AllowExtraDNSLabels bool `json:"allowExtraDnsLabels"`
	// Duration is each key's life, in h and m. Without it, keys never expire.
	// +kubebuilder:validation:Pattern=`^([0-9]+(\.[0-9]+)?(m|h))+$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Duration string `json:"duration,omitempty"`
	// AutoGroups are joined by the peers that use the key.
	AutoGroups []GroupReference `json:"autoGroups,omitempty"`
}

// SetupKeyStatus holds the current key's ID.
type SetupKeyStatus struct {
	Progress   `json:",inline"`
	SetupKeyID string `json:"setupKeyID,omitempty"`
}

// NetworkRouterSpec names the DNS zone, and shapes the routers' Deployment.
type NetworkRouterSpec struct {
	DNSZoneRef ZoneReference `json:"dnsZoneRef"`
	Image      string        `json:"image,omitempty"`
	// LogLevel is info if unset.
	LogLevel         string            `json:"logLevel,omitempty"`
	WorkloadOverride *WorkloadOverride `json:"workloadOverride,omitempty"`
}

// ZoneReference names an existing NetBird DNS zone.
type ZoneReference struct {
	Name string `json:"name"`
}

// WorkloadOverride adjusts a Deployment.
type WorkloadOverride struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=1
	Replicas *int32 `json:"replicas,omitempty"`
	// PodTemplate is a strategic merge patch.
	// +kubebuilder:pruning:PreserveUnknownFields
	PodTemplate *runtime.RawExtension `json:"podTemplate,omitempty"`
}

// NetworkRouterStatus holds the remote IDs.
type NetworkRouterStatus struct {
	Progress      `json:",inline"`
	NetworkID     string `json:"networkID,omitempty"`
	RoutingPeerID string `json:"routingPeerID,omitempty"`
}

// NetworkResourceSpec names a Service and its router.
type NetworkResourceSpec struct {
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	NetworkRouterRef RouterReference             `json:"networkRouterRef"`
	ServiceRef       corev1.LocalObjectReference `json:"serviceRef"`
	Groups           []GroupReference            `json:"groups,omitempty"`
}

// RouterReference names a NetworkRouter.
type RouterReference struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// NetworkResourceStatus holds the remote IDs.
type NetworkResourceStatus struct {
	Progress    `json:",inline"`
	NetworkID   string `json:"networkID,omitempty"`
	ResourceID  string `json:"resourceID,omitempty"`
	DNSZoneID   string `json:"dnsZoneID,omitempty"`
	DNSRecordID string `json:"dnsRecordID,omitempty"`
}

// ClusterProxySpec describes the proxy.
type ClusterProxySpec struct {
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	ClusterName string `json:"clusterName"`
	// ServiceAccountName is an account that may impersonate users.
	ServiceAccountName string `json:"serviceAccountName"`
	// +kubebuilder:default="https://kubernetes.default.svc.cluster.local/"
	APIServer string           `json:"apiServer"`
	Groups    []GroupReference `json:"groups,omitempty"`
}

// ClusterProxyStatus says whether the proxy runs.
type ClusterProxyStatus struct {
	Progress `json:",inline"`
}

// SidecarProfileSpec says which pods get a client, and what it is like.
type SidecarProfileSpec struct {
	SetupKeyRef corev1.LocalObjectReference `json:"setupKeyRef"`
	// PodSelector takes every pod if it is empty.
	PodSelector *metav1.LabelSelector `json:"podSelector,omitempty"`
	// +kubebuilder:default=Sidecar
	// +kubebuilder:validation:Enum=Sidecar;Container
	InjectionMode     string             `json:"injectionMode,omitempty"`
	ExtraDNSLabels    []string           `json:"extraDNSLabels,omitempty"`
	ContainerOverride *ContainerOverride `json:"containerOverride,omitempty"`
}

// ContainerOverride adjusts the client's container.
type ContainerOverride struct {
	Image           string                  `json:"image,omitempty"`
	Env             []corev1.EnvVar         `json:"env,omitempty"`
	SecurityContext *corev1.SecurityContext `json:"securityContext,omitempty"`
	StartupProbe    *corev1.Probe           `json:"startupProbe,omitempty"`
	LivenessProbe   *corev1.Probe           `json:"livenessProbe,omitempty"`
	ReadinessProbe  *corev1.Probe           `json:"readinessProbe,omitempty"`
}

// SidecarProfileStatus is not written.
type SidecarProfileStatus struct {
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`

// Group is a NetBird group that this object creates.
type Group struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              GroupSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status GroupStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// GroupList is a list of them.
type GroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Group `json:"items"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`

// SetupKey is a NetBird setup key, kept in the Secret setup-key-NAME.
type SetupKey struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              SetupKeySpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status SetupKeyStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// SetupKeyList is a list of them.
type SetupKeyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SetupKey `json:"items"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`

// NetworkRouter is a NetBird network, and the pods that route for it.
type NetworkRouter struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              NetworkRouterSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status NetworkRouterStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// NetworkRouterList is a list of them.
type NetworkRouterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NetworkRouter `json:"items"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`

// NetworkResource makes a Service reachable through a NetworkRouter.
type NetworkResource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              NetworkResourceSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status NetworkResourceStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// NetworkResourceList is a list of them.
type NetworkResourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NetworkResource `json:"items"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`

// ClusterProxy makes the Kubernetes API reachable from NetBird.
type ClusterProxy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              ClusterProxySpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status ClusterProxyStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// ClusterProxyList is a list of them.
type ClusterProxyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterProxy `json:"items"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status

// SidecarProfile adds a NetBird client to new pods.
type SidecarProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              SidecarProfileSpec   `json:"spec"`
	Status            SidecarProfileStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// SidecarProfileList is a list of them.
type SidecarProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SidecarProfile `json:"items"`
}
