package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
)

// KongUpstreamPolicy is how endpoints share requests, for the Services whose
// konghq.com/upstream-policy annotation names it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=kup,categories=kong-ingress-controller;kong
type KongUpstreamPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              UpstreamPolicySpec `json:"spec,omitempty"`
}

// UpstreamPolicySpec is an algorithm and health checks.
type UpstreamPolicySpec struct {
	// +kubebuilder:validation:Enum=round-robin;consistent-hashing;least-connections;latency;sticky-sessions
	Algorithm string `json:"algorithm,omitempty"`
	// +kubebuilder:validation:Minimum=10
	// +kubebuilder:validation:Maximum=65536
	Slots  *int64  `json:"slots,omitempty"`
	HashOn *HashOn `json:"hashOn,omitempty"`
	// HashOnFallback is used when HashOn finds nothing.
	HashOnFallback *HashOn         `json:"hashOnFallback,omitempty"`
	Healthchecks   *Healthchecks   `json:"healthchecks,omitempty"`
	StickySessions *StickySessions `json:"stickySessions,omitempty"`
}

// HashOn names one part of the request.
//
// +kubebuilder:validation:XValidation:rule="[has(self.input), has(self.header), has(self.cookie), has(self.queryArg), has(self.uriCapture)].filter(given, given).size() < 2",message="set one of input, header, cookie, queryArg and uriCapture"
type HashOn struct {
	// +kubebuilder:validation:Enum=ip;consumer;path;none
	Input  string `json:"input,omitempty"`
	Header string `json:"header,omitempty"`
	// Cookie is set, at CookiePath, for a client that lacks it.
	Cookie     string `json:"cookie,omitempty"`
	CookiePath string `json:"cookiePath,omitempty"`
	QueryArg   string `json:"queryArg,omitempty"`
	URICapture string `json:"uriCapture,omitempty"`
}

// StickySessions pins each client to an endpoint with a cookie.
type StickySessions struct {
	// +kubebuilder:validation:MinLength=1
	Cookie     string `json:"cookie"`
	CookiePath string `json:"cookiePath,omitempty"`
}

// Healthchecks take failing endpoints out of rotation.
type Healthchecks struct {
	Active  *ActiveCheck  `json:"active,omitempty"`
	Passive *PassiveCheck `json:"passive,omitempty"`
	// Threshold is the percentage of healthy endpoints below which requests get 503.
	Threshold *int64 `json:"threshold,omitempty"`
}

// ActiveCheck probes each endpoint. Times are in seconds.
type ActiveCheck struct {
	PassiveCheck `json:",inline"`
	// +kubebuilder:validation:Minimum=1
	Concurrency *int64 `json:"concurrency,omitempty"`
	// +kubebuilder:validation:Pattern=`^/`
	HTTPPath               string              `json:"httpPath,omitempty"`
	HTTPSSNI               string              `json:"httpsSni,omitempty"`
	HTTPSVerifyCertificate *bool               `json:"httpsVerifyCertificate,omitempty"`
	Timeout                *kongv1.Count       `json:"timeout,omitempty"`
	Headers                map[string][]string `json:"headers,omitempty"`
}

// PassiveCheck judges an endpoint by the traffic that it serves.
type PassiveCheck struct {
	// +kubebuilder:validation:Enum=http;https;tcp;grpc;grpcs
	Type      string     `json:"type,omitempty"`
	Healthy   *Healthy   `json:"healthy,omitempty"`
	Unhealthy *Unhealthy `json:"unhealthy,omitempty"`
}

// Healthy says when an endpoint comes back.
type Healthy struct {
	HTTPStatuses []int         `json:"httpStatuses,omitempty"`
	Interval     *kongv1.Count `json:"interval,omitempty"`
	Successes    *kongv1.Count `json:"successes,omitempty"`
}

// Unhealthy says when an endpoint is taken out.
type Unhealthy struct {
	HTTPStatuses []int         `json:"httpStatuses,omitempty"`
	Interval     *kongv1.Count `json:"interval,omitempty"`
	HTTPFailures *kongv1.Count `json:"httpFailures,omitempty"`
	TCPFailures  *kongv1.Count `json:"tcpFailures,omitempty"`
	Timeouts     *kongv1.Count `json:"timeouts,omitempty"`
}

// KongUpstreamPolicyList is a list of KongUpstreamPolicy objects.
//
// +kubebuilder:object:root=true
type KongUpstreamPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []KongUpstreamPolicy `json:"items"`
}
