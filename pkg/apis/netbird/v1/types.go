// Package v1 is the older half of the NetBird operator's API.
//
// +kubebuilder:object:generate=true
// +groupName=netbird.io
package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Condition is these kinds' own form of a condition. The one type is Ready.
type Condition struct {
	Type               string                 `json:"type"`
	Status             metav1.ConditionStatus `json:"status"`
	LastProbeTime      metav1.Time            `json:"lastProbeTime,omitzero,omitempty"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime,omitzero,omitempty"`
	Reason             string                 `json:"reason,omitempty"`
	Message            string                 `json:"message,omitempty"`
}

// NBSetupKeySpec says where the key is, and what an injected client gets.
type NBSetupKeySpec struct {
	// +kubebuilder:validation:XValidation:rule="self.name.size() > 0",message="name the Secret"
	SecretKeyRef corev1.SecretKeySelector `json:"secretKeyRef"`
	// ManagementURL replaces the manager's.
	ManagementURL string               `json:"managementURL,omitempty"`
	Volumes       []corev1.Volume      `json:"volumes,omitempty"`
	VolumeMounts  []corev1.VolumeMount `json:"volumeMounts,omitempty"`
}

// NBSetupKeyStatus says whether the Secret holds a key.
type NBSetupKeyStatus struct {
	Conditions []Condition `json:"conditions,omitempty"`
}

// NBGroupSpec names the group.
type NBGroupSpec struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Name string `json:"name"`
}

// NBGroupStatus holds the group's ID.
type NBGroupStatus struct {
	GroupID    string      `json:"groupID,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
}

// NBRoutingPeerSpec shapes the routers' Deployment.
type NBRoutingPeerSpec struct {
	// Replicas is 3 if unset.
	Replicas     *int32                      `json:"replicas,omitempty"`
	Resources    corev1.ResourceRequirements `json:"resources,omitempty"`
	Labels       map[string]string           `json:"labels,omitempty"`
	Annotations  map[string]string           `json:"annotations,omitempty"`
	NodeSelector map[string]string           `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration         `json:"tolerations,omitempty"`
	Volumes      []corev1.Volume             `json:"volumes,omitempty"`
	VolumeMounts []corev1.VolumeMount        `json:"volumeMounts,omitempty"`
	Privileged   *bool                       `json:"privileged,omitempty"`
}

// NBRoutingPeerStatus holds the remote IDs.
type NBRoutingPeerStatus struct {
	NetworkID  string      `json:"networkID,omitempty"`
	SetupKeyID string      `json:"setupKeyID,omitempty"`
	RouterID   string      `json:"routerID,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
}

// NBResourceSpec describes the resource and who may reach it.
type NBResourceSpec struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	NetworkID string `json:"networkID"`
	// +kubebuilder:validation:MinLength=1
	Address string `json:"address"`
	// Groups are names.
	// +kubebuilder:validation:items:MinLength=1
	Groups []string `json:"groups"`
	Access `json:",inline"`
}

// Access ties a resource to policies.
type Access struct {
	// PolicyName lists NBPolicies, with commas.
	PolicyName string `json:"policyName,omitempty"`
	// PolicySourceGroups are the sources of generated policies.
	PolicySourceGroups []string `json:"policySourceGroups,omitempty"`
	// PolicyFriendlyName gives generated policies their remote names.
	PolicyFriendlyName map[string]string `json:"policyFriendlyName,omitempty"`
	TCPPorts           []int32           `json:"tcpPorts,omitempty"`
	UDPPorts           []int32           `json:"udpPorts,omitempty"`
}

// NBResourceStatus holds the remote IDs, and what was last applied.
type NBResourceStatus struct {
	NetworkResourceID string `json:"networkResourceID,omitempty"`
	// Groups are IDs.
	Groups []string `json:"groups,omitempty"`
	// PolicyNameMapping gives the NBPolicy generated for each name.
	PolicyNameMapping map[string]string `json:"policyNameMapping,omitempty"`
	Access            `json:",inline"`
	Conditions        []Condition `json:"conditions,omitempty"`
}

// NBPolicySpec says who reaches the resources that name the policy.
type NBPolicySpec struct {
	// +kubebuilder:validation:MinLength=1
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// +kubebuilder:validation:items:MinLength=1
	SourceGroups []string `json:"sourceGroups,omitempty"`
	// +kubebuilder:validation:items:MinLength=1
	DestinationGroups []string `json:"destinationGroups,omitempty"`
	// Protocols is both if empty.
	// +kubebuilder:validation:items:Enum=tcp;udp
	Protocols []string `json:"protocols,omitempty"`
	// Ports are opened beside the resources' own.
	// +kubebuilder:validation:items:Minimum=0
	// +kubebuilder:validation:items:Maximum=65535
	Ports []int32 `json:"ports,omitempty"`
	// +kubebuilder:default=true
	// +optional
	Bidirectional bool `json:"bidirectional"`
}

// NBPolicyStatus holds the remote IDs.
type NBPolicyStatus struct {
	TCPPolicyID string `json:"tcpPolicyID,omitempty"`
	UDPPolicyID string `json:"udpPolicyID,omitempty"`
	// ManagedServiceList names the NBResources, as namespace/name.
	ManagedServiceList []string     `json:"managedServiceList,omitempty"`
	LastUpdatedAt      *metav1.Time `json:"lastUpdatedAt,omitempty"`
	Conditions         []Condition  `json:"conditions,omitempty"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`

// NBSetupKey offers a setup key in a Secret to annotated pods.
type NBSetupKey struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              NBSetupKeySpec   `json:"spec,omitempty"`
	Status            NBSetupKeyStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// NBSetupKeyList is a list of them.
type NBSetupKeyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NBSetupKey `json:"items"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`

// NBGroup is a NetBird group, found by name or else created.
type NBGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              NBGroupSpec   `json:"spec,omitempty"`
	Status            NBGroupStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// NBGroupList is a list of them.
type NBGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NBGroup `json:"items"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`

// NBRoutingPeer is a NetBird network, and the pods that route for it.
type NBRoutingPeer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              NBRoutingPeerSpec   `json:"spec,omitempty"`
	Status            NBRoutingPeerStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// NBRoutingPeerList is a list of them.
type NBRoutingPeerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NBRoutingPeer `json:"items"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`

// NBResource is an address within a NetBird network.
type NBResource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              NBResourceSpec   `json:"spec,omitempty"`
	Status            NBResourceStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// NBResourceList is a list of them.
type NBResourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NBResource `json:"items"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:resource:scope=Cluster

// NBPolicy is a NetBird policy for each protocol.
type NBPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              NBPolicySpec   `json:"spec,omitempty"`
	Status            NBPolicyStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// NBPolicyList is a list of them.
type NBPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NBPolicy `json:"items"`
}
