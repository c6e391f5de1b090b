package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Protocol is a sort of traffic.
//
// +kubebuilder:validation:Enum=http;https;grpc;grpcs;tcp;tls;udp
type Protocol string

// PluginSettings are the fields that both kinds of plugin have.
type PluginSettings struct {
	// Plugin is the plugin's type, such as key-auth.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="plugin cannot be changed; create another object"
	Plugin string `json:"plugin"`
	// Config is the plugin's own settings.
	// +kubebuilder:pruning:PreserveUnknownFields
	Config *runtime.RawExtension `json:"config,omitempty"`
	// Disabled skips the plugin, so that a broader one of its type applies.
	Disabled bool `json:"disabled,omitempty"`
	// Protocols defaults to http and https. A plugin for a stream must set it.
	Protocols []Protocol `json:"protocols,omitempty"`
	// InstanceName labels the plugin in Kong.
	InstanceName string `json:"instance_name,omitempty"`
	// Ordering moves the plugin among others. Only Kong Enterprise has it.
	Ordering *Ordering `json:"ordering,omitempty"`
	// RunOn has no effect.
	// +kubebuilder:validation:Enum=first;second;all
	RunOn string `json:"run_on,omitempty"`
	// ConsumerRef has no effect.
	ConsumerRef string `json:"consumerRef,omitempty"`
}

// Ordering lists other plugins, by phase.
type Ordering struct {
	Before map[string][]string `json:"before,omitempty"`
	After  map[string][]string `json:"after,omitempty"`
}

// SecretKey is a value in a Secret of the object's namespace.
type SecretKey struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// ConfigSource is where JSON or YAML comes from.
type ConfigSource struct {
	SecretKeyRef SecretKey `json:"secretKeyRef"`
}

// ConfigPatch adds a JSON value to the config.
type ConfigPatch struct {
	// Path is a JSON pointer. Missing parents are created.
	Path      string       `json:"path"`
	ValueFrom ConfigSource `json:"valueFrom"`
}

// NamespacedSecretKey is a value in a Secret of any namespace.
type NamespacedSecretKey struct {
	Namespace string `json:"namespace"`
	SecretKey `json:",inline"`
}

// NamespacedConfigSource is where JSON or YAML comes from.
type NamespacedConfigSource struct {
	SecretKeyRef NamespacedSecretKey `json:"secretKeyRef"`
}

// NamespacedConfigPatch adds a JSON value to the config.
type NamespacedConfigPatch struct {
	// Path is a JSON pointer. Missing parents are created.
	Path      string                 `json:"path"`
	ValueFrom NamespacedConfigSource `json:"valueFrom"`
}

// Status holds an object's conditions.
type Status struct {
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// KongPlugin is a plugin for the objects whose konghq.com/plugins annotation names it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=kp,categories=kong-ingress-controller;kong
// +kubebuilder:printcolumn:name="Plugin",type=string,JSONPath=`.plugin`
// +kubebuilder:printcolumn:name="Disabled",type=boolean,JSONPath=`.disabled`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="!has(self.configFrom) || !(has(self.config) || has(self.configPatches))",message="configFrom excludes config and configPatches"
type KongPlugin struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	PluginSettings    `json:",inline"`
	// ConfigFrom takes the whole config from a Secret.
	ConfigFrom *ConfigSource `json:"configFrom,omitempty"`
	// ConfigPatches add values from Secrets to the config, in order.
	ConfigPatches []ConfigPatch `json:"configPatches,omitempty"`
	Status        Status        `json:"status,omitempty"`
}

// KongClusterPlugin is a plugin that any namespace can name. With the label global: "true" it applies to every route.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=kcp,categories=kong-ingress-controller;kong
// +kubebuilder:printcolumn:name="Plugin",type=string,JSONPath=`.plugin`
// +kubebuilder:printcolumn:name="Disabled",type=boolean,JSONPath=`.disabled`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="!has(self.configFrom) || !(has(self.config) || has(self.configPatches))",message="configFrom excludes config and configPatches"
type KongClusterPlugin struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	PluginSettings    `json:",inline"`
	// ConfigFrom takes the whole config from a Secret.
	ConfigFrom *NamespacedConfigSource `json:"configFrom,omitempty"`
	// ConfigPatches add values from Secrets to the config, in order.
	ConfigPatches []NamespacedConfigPatch `json:"configPatches,omitempty"`
	Status        Status                  `json:"status,omitempty"`
}

// KongPluginList is a list of KongPlugin objects.
//
// +kubebuilder:object:root=true
type KongPluginList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []KongPlugin `json:"items"`
}

// KongClusterPluginList is a list of KongClusterPlugin objects.
//
// +kubebuilder:object:root=true
type KongClusterPluginList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []KongClusterPlugin `json:"items"`
}
