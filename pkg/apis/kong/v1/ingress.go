package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// KongIngress overrides Kong's defaults for the objects whose konghq.com/override
// annotation names it. Annotations and a KongUpstreamPolicy come before it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=ki,categories=kong-ingress-controller
type KongIngress struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// Upstream applies to a Service.
	Upstream *Upstream `json:"upstream,omitempty"`
	// Proxy applies to a Service.
	Proxy *Proxy `json:"proxy,omitempty"`
	// Route applies to an Ingress.
	Route *Route `json:"route,omitempty"`
}

// Proxy is how a Service is spoken to. Timeouts are in milliseconds.
type Proxy struct {
	Protocol Protocol `json:"protocol,omitempty"`
	// +kubebuilder:validation:Pattern=`^/`
	Path           string `json:"path,omitempty"`
	Retries        *Count `json:"retries,omitempty"`
	ConnectTimeout *Count `json:"connect_timeout,omitempty"`
	ReadTimeout    *Count `json:"read_timeout,omitempty"`
	WriteTimeout   *Count `json:"write_timeout,omitempty"`
}

// Count is a whole number that is not negative.
//
// +kubebuilder:validation:Minimum=0
type Count int64

// Route is which requests an Ingress takes, and how it passes them on.
type Route struct {
	Methods                 []string            `json:"methods,omitempty"`
	Headers                 map[string][]string `json:"headers,omitempty"`
	Protocols               []Protocol          `json:"protocols,omitempty"`
	SNIs                    []string            `json:"snis,omitempty"`
	RegexPriority           *int64              `json:"regex_priority,omitempty"`
	StripPath               *bool               `json:"strip_path,omitempty"`
	PreserveHost            *bool               `json:"preserve_host,omitempty"`
	HTTPSRedirectStatusCode *int64              `json:"https_redirect_status_code,omitempty"`
	// +kubebuilder:validation:Enum=v0;v1
	PathHandling      string `json:"path_handling,omitempty"`
	RequestBuffering  *bool  `json:"request_buffering,omitempty"`
	ResponseBuffering *bool  `json:"response_buffering,omitempty"`
}

// Upstream is how a Service's endpoints share requests.
type Upstream struct {
	// +kubebuilder:validation:Enum=round-robin;consistent-hashing;least-connections;latency
	Algorithm string `json:"algorithm,omitempty"`
	// +kubebuilder:validation:Minimum=10
	Slots *int64 `json:"slots,omitempty"`
	// HostHeader is sent when the client's Host is not preserved.
	HostHeader string `json:"host_header,omitempty"`
	// HashOn is none, consumer, ip, path, header, cookie, query_arg or uri_capture.
	HashOn           string `json:"hash_on,omitempty"`
	HashOnHeader     string `json:"hash_on_header,omitempty"`
	HashOnCookie     string `json:"hash_on_cookie,omitempty"`
	HashOnCookiePath string `json:"hash_on_cookie_path,omitempty"`
	HashOnQueryArg   string `json:"hash_on_query_arg,omitempty"`
	HashOnURICapture string `json:"hash_on_uri_capture,omitempty"`
	// HashFallback is used when HashOn finds nothing.
	HashFallback           string        `json:"hash_fallback,omitempty"`
	HashFallbackHeader     string        `json:"hash_fallback_header,omitempty"`
	HashFallbackQueryArg   string        `json:"hash_fallback_query_arg,omitempty"`
	HashFallbackURICapture string        `json:"hash_fallback_uri_capture,omitempty"`
	Healthchecks           *Healthchecks `json:"healthchecks,omitempty"`
}

// Healthchecks take failing endpoints out of rotation.
type Healthchecks struct {
	Active  *ActiveCheck  `json:"active,omitempty"`
	Passive *PassiveCheck `json:"passive,omitempty"`
	// Threshold is the percentage of healthy endpoints below which requests get 503.
	Threshold *float64 `json:"threshold,omitempty"`
}

// ActiveCheck probes each endpoint. Times are in seconds.
type ActiveCheck struct {
	PassiveCheck `json:",inline"`
	// +kubebuilder:validation:Minimum=1
	Concurrency *int64 `json:"concurrency,omitempty"`
	// +kubebuilder:validation:Pattern=`^/`
	HTTPPath               string              `json:"http_path,omitempty"`
	HTTPSSNI               string              `json:"https_sni,omitempty"`
	HTTPSVerifyCertificate *bool               `json:"https_verify_certificate,omitempty"`
	Timeout                *Count              `json:"timeout,omitempty"`
	Headers                map[string][]string `json:"headers,omitempty"`
}

// PassiveCheck judges an endpoint by the traffic that it serves.
type PassiveCheck struct {
	Type      string     `json:"type,omitempty"`
	Healthy   *Healthy   `json:"healthy,omitempty"`
	Unhealthy *Unhealthy `json:"unhealthy,omitempty"`
}

// Healthy says when an endpoint comes back.
type Healthy struct {
	HTTPStatuses []int  `json:"http_statuses,omitempty"`
	Interval     *Count `json:"interval,omitempty"`
	Successes    *Count `json:"successes,omitempty"`
}

// Unhealthy says when an endpoint is taken out.
type Unhealthy struct {
	HTTPStatuses []int  `json:"http_statuses,omitempty"`
	Interval     *Count `json:"interval,omitempty"`
	HTTPFailures *Count `json:"http_failures,omitempty"`
	TCPFailures  *Count `json:"tcp_failures,omitempty"`
	Timeouts     *Count `json:"timeouts,omitempty"`
}

// KongIngressList is a list of KongIngress objects.
//
// +kubebuilder:object:root=true
type KongIngressList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []KongIngress `json:"items"`
}
