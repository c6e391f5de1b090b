package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// ListenerPolicy says how listeners treat clients.
//
// Each setting comes from the policy for the listener, or else from that for the whole object, and then from the oldest.
// All but tls and accessLog apply before a request has named its host, so a port has those of its first listener.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=gateway-api
// +kubebuilder:metadata:labels="gateway.networking.k8s.io/policy=Inherited"
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.targetRefs[0].name`
// +kubebuilder:printcolumn:name="Accepted",type=string,JSONPath=`.status.ancestors[0].conditions[?(@.type=="Accepted")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ListenerPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// Spec has the targets and the settings.
	Spec ListenerPolicySpec `json:"spec"`
	// Status has an entry for each Gateway through which the policy applies.
	Status gatewayv1.PolicyStatus `json:"status,omitempty,omitzero"`
}

// ListenerPolicySpec has the targets and the settings.
type ListenerPolicySpec struct {
	// TargetRefs are Gateways and ListenerSets of this namespace. A sectionName picks a listener.
	//
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.all(t, t.group == 'gateway.networking.k8s.io' && t.kind in ['Gateway', 'ListenerSet'])",message="a target is a Gateway or a ListenerSet, in the group gateway.networking.k8s.io"
	TargetRefs []gatewayv1.LocalPolicyTargetReferenceWithSectionName `json:"targetRefs"`

	// TrustedPeers are the proxies in front whose X-Forwarded headers are believed. They replace --trusted-peers.
	TrustedPeers *TrustedPeers `json:"trustedPeers,omitempty"`
	// ProxyProtocol has connections start with a PROXY header, which names the client.
	ProxyProtocol *ProxyProtocol `json:"proxyProtocol,omitempty"`
	// HTTP3 also serves HTTPS listeners over QUIC. It adds the same port for UDP to the Gateway's Service.
	HTTP3 *bool `json:"http3,omitempty"`
	// MaxHeaderSize, such as 16Ki, bounds a request's headers. Larger ones get 431. It cannot exceed --max-header-bytes.
	MaxHeaderSize *resource.Quantity `json:"maxHeaderSize,omitempty"`
	// Timeouts bound the waits for a client.
	Timeouts *ClientTimeouts `json:"timeouts,omitempty"`
	// TLS says what a handshake may agree on.
	TLS *ListenerTLS `json:"tls,omitempty"`
	// AccessLog says whether and how the requests of the listener's routes are written to standard output.
	AccessLog *AccessLog `json:"accessLog,omitempty"`
}

// TrustedPeers may say who the client is.
type TrustedPeers struct {
	// Addresses are those of the peers.
	//
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1024
	Addresses []AddressRange `json:"addresses"`
	// ClientAddressHeader names the client in place of X-Forwarded-For, as CF-Connecting-IP does.
	ClientAddressHeader gatewayv1.HTTPHeaderName `json:"clientAddressHeader,omitempty"`
}

// ProxyProtocol is version 1 or 2 of the PROXY protocol.
type ProxyProtocol struct {
	// From are the peers that must send the header. Other peers connect without one.
	//
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1024
	From []AddressRange `json:"from"`
}

// ClientTimeouts bound the waits for a client. Each defaults to the proxy's flag.
type ClientTimeouts struct {
	// RequestHeaders bounds the arrival of an HTTP/1 request's headers.
	//
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s') && duration(self) <= duration('1h')",message="use more than 0s, and at most 1h"
	RequestHeaders *gatewayv1.Duration `json:"requestHeaders,omitempty"`
	// RequestBody is the client's longest silence while it sends a body.
	//
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s') && duration(self) <= duration('1h')",message="use more than 0s, and at most 1h"
	RequestBody *gatewayv1.Duration `json:"requestBody,omitempty"`
	// Idle is how long an HTTP/1 connection is kept between requests.
	//
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s') && duration(self) <= duration('24h')",message="use more than 0s, and at most 24h"
	Idle *gatewayv1.Duration `json:"idle,omitempty"`
}

// ListenerTLS bounds a handshake.
//
// +kubebuilder:validation:XValidation:rule="!has(self.maxVersion) || (has(self.minVersion) ? self.minVersion : '1.2') <= self.maxVersion",message="maxVersion is below minVersion, whose default is 1.2"
type ListenerTLS struct {
	// MinVersion is the lowest version. The default is "1.2".
	MinVersion TLSVersion `json:"minVersion,omitempty"`
	// MaxVersion is the highest version. The default is "1.3".
	MaxVersion TLSVersion `json:"maxVersion,omitempty"`
	// CipherSuites are those on offer up to TLS 1.2, by their IANA names, such as TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384.
	//
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=64
	// +kubebuilder:validation:items:Pattern=`^TLS_[A-Z0-9_]+$`
	CipherSuites []string `json:"cipherSuites,omitempty"`
	// DisableHTTP2 offers only HTTP/1.1.
	DisableHTTP2 bool `json:"disableHTTP2,omitempty"`
}

// TLSVersion is a version of TLS, in quotes.
//
// +kubebuilder:validation:Enum="1.0";"1.1";"1.2";"1.3"
// +kubebuilder:validation:MaxLength=3
type TLSVersion string

// AccessLog replaces --access-log for a listener's routes.
//
// +kubebuilder:validation:XValidation:rule="self.enabled || !has(self.format)",message="a log that is not enabled takes no format"
type AccessLog struct {
	// Enabled writes a line for each request.
	Enabled bool `json:"enabled"`
	// Format is text with variables. The default is the proxy's own JSON.
	//
	// +kubebuilder:validation:MaxLength=4096
	Format string `json:"format,omitempty"`
}

// ListenerPolicyList is a list of ListenerPolicies.
//
// +kubebuilder:object:root=true
type ListenerPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ListenerPolicy `json:"items"`
}
