package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TCPIngress forwards TCP connections from ports of the proxy to Services.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=kong-ingress-controller;kong
// +kubebuilder:printcolumn:name="Address",type=string,JSONPath=`.status.loadBalancer.ingress[*].ip`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type TCPIngress struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              TCPIngressSpec `json:"spec,omitempty"`
	Status            StreamStatus   `json:"status,omitempty"`
}

// TCPIngressSpec lists ports and certificates.
type TCPIngressSpec struct {
	Rules []TCPRule `json:"rules,omitempty"`
	TLS   []TLS     `json:"tls,omitempty"`
}

// TCPRule is a Rule that may also match the TLS server name.
type TCPRule struct {
	Rule `json:",inline"`
	// Host is the server name. With it, clients must speak TLS.
	Host string `json:"host,omitempty"`
}

// TLS gives hosts a certificate.
type TLS struct {
	Hosts      []string `json:"hosts,omitempty"`
	SecretName string   `json:"secretName,omitempty"`
}

// Port is a port's number.
//
// +kubebuilder:validation:Minimum=1
// +kubebuilder:validation:Maximum=65535
type Port int32

// Rule leads from a port of the proxy to a Service.
type Rule struct {
	// Port must be one that the administrator has set aside.
	Port    Port    `json:"port"`
	Backend Backend `json:"backend"`
}

// Backend is a port of a Service in the same namespace.
type Backend struct {
	// +kubebuilder:validation:MinLength=1
	ServiceName string `json:"serviceName"`
	ServicePort Port   `json:"servicePort"`
}

// StreamStatus gives the proxy's addresses.
type StreamStatus struct {
	LoadBalancer corev1.LoadBalancerStatus `json:"loadBalancer,omitempty"`
}

// UDPIngress forwards datagrams from ports of the proxy to Services.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=kong-ingress-controller;kong
// +kubebuilder:printcolumn:name="Address",type=string,JSONPath=`.status.loadBalancer.ingress[*].ip`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type UDPIngress struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              UDPIngressSpec `json:"spec,omitempty"`
	Status            StreamStatus   `json:"status,omitempty"`
}

// UDPIngressSpec lists ports.
type UDPIngressSpec struct {
	Rules []Rule `json:"rules,omitempty"`
}

// TCPIngressList is a list of TCPIngress objects.
//
// +kubebuilder:object:root=true
type TCPIngressList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TCPIngress `json:"items"`
}

// UDPIngressList is a list of UDPIngress objects.
//
// +kubebuilder:object:root=true
type UDPIngressList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []UDPIngress `json:"items"`
}
