package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// RoutePolicy guards routes, and says how their requests are handled.
//
// Guards add up: a request must pass those of its Gateway, its listener, its route and its rule.
// Of the other settings, the one nearest to the rule counts, and then that of the oldest policy.
// While a guard is invalid or lacks its Secret, its routes answer 503.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=gateway-api
// +kubebuilder:metadata:labels="gateway.networking.k8s.io/policy=Inherited"
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.targetRefs[0].name`
// +kubebuilder:printcolumn:name="Accepted",type=string,JSONPath=`.status.ancestors[0].conditions[?(@.type=="Accepted")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RoutePolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// Spec has the targets, the guards and the settings.
	Spec RoutePolicySpec `json:"spec"`
	// Status has an entry for each Gateway through which the policy applies.
	Status gatewayv1.PolicyStatus `json:"status,omitempty,omitzero"`
}

// RoutePolicySpec has the targets, the guards and the settings.
//
// +kubebuilder:validation:XValidation:rule="!has(self.nginx) || !has(self.targetRefs) || self.targetRefs.all(t, t.kind in ['HTTPRoute', 'GRPCRoute'])",message="nginx applies only to an HTTPRoute or a GRPCRoute"
// +kubebuilder:validation:XValidation:rule="!has(self.satisfy) || self.satisfy == 'All' || !(has(self.jwt) || has(self.oidc) || has(self.apiKey))",message="satisfy: Any joins only addresses, basicAuth and forwardAuth; put jwt, oidc and apiKey in a policy of their own"
// +kubebuilder:validation:XValidation:rule="[has(self.basicAuth), has(self.jwt), has(self.oidc)].filter(x, x).size() <= 1",message="basicAuth, jwt and oidc exclude each other, since each uses the Authorization header"
type RoutePolicySpec struct {
	// TargetRefs are Gateways, ListenerSets and routes of this namespace. A sectionName picks a listener or a named rule.
	// A rule can also name the policy in an ExtensionRef filter, and is then closed for as long as the policy is missing.
	//
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.all(t, t.group == 'gateway.networking.k8s.io' && t.kind in ['Gateway', 'ListenerSet', 'HTTPRoute', 'GRPCRoute', 'TLSRoute', 'TCPRoute', 'UDPRoute'])",message="a target is a Gateway, a ListenerSet or a route, in the group gateway.networking.k8s.io"
	TargetRefs []gatewayv1.LocalPolicyTargetReferenceWithSectionName `json:"targetRefs,omitempty"`

	Guards   `json:",inline"`
	Settings `json:",inline"`

	// Nginx says, in the words of ingress-nginx, what no other field can.
	Nginx *Nginx `json:"nginx,omitempty"`
}

// Settings say how requests are handled. A policy nearer to the rule replaces each as a whole.
type Settings struct {
	// HTTPSRedirect says whether a request in plain text gets a 308 to HTTPS. It comes before every guard.
	HTTPSRedirect HTTPSRedirect `json:"httpsRedirect,omitempty"`
	// MaxBodySize, such as 8Mi, is the largest request body. A larger one gets 413. 0 is no limit.
	MaxBodySize *resource.Quantity `json:"maxBodySize,omitempty"`
	// BufferRequests reads the whole body before the backend is asked.
	BufferRequests *bool `json:"bufferRequests,omitempty"`
	// RewritePath replaces the path. $1 to $9 are the groups of a RegularExpression match.
	// Without groups, use the filter URLRewrite.
	//
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^[/$]\S*$`
	RewritePath string `json:"rewritePath,omitempty"`
	// Compression encodes responses for the clients that accept it.
	Compression *Compression `json:"compression,omitempty"`
	// Cache keeps responses in each replica's memory. Callers whom a guard has identified do not share them.
	Cache *Cache `json:"cache,omitempty"`
	// ErrorPages has another Service answer in place of errors.
	ErrorPages *ErrorPages `json:"errorPages,omitempty"`
	// Timeouts bound the exchange with a backend. A rule's own timeouts come first.
	Timeouts *Timeouts `json:"timeouts,omitempty"`
	// Retry says when another endpoint is tried. A rule's own retry comes first.
	Retry *Retry `json:"retry,omitempty"`
	// Balancing says how a backend's endpoints share requests.
	Balancing *Balancing `json:"balancing,omitempty"`
	// SessionPersistence is the rule's field of that name, for clusters that have only the standard channel's CRDs.
	SessionPersistence *gatewayv1.SessionPersistence `json:"sessionPersistence,omitempty"`
	// HealthCheck probes each endpoint, and takes failing ones out of rotation.
	HealthCheck *HealthCheck `json:"healthCheck,omitempty"`
}

// HTTPSRedirect is Always or Never.
//
// +kubebuilder:validation:Enum=Always;Never
type HTTPSRedirect string

// The values of HTTPSRedirect.
const (
	RedirectAlways HTTPSRedirect = "Always"
	RedirectNever  HTTPSRedirect = "Never"
)

// Compression encodes responses.
type Compression struct {
	// Encodings are those on offer. The default is both, and Brotli is preferred.
	//
	// +kubebuilder:validation:MaxItems=2
	Encodings []Encoding `json:"encodings,omitempty"`
	// ContentTypes are media types, or "*". The default is HTML, CSS, JavaScript, JSON, XML, SVG and plain text.
	//
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=128
	ContentTypes []string `json:"contentTypes,omitempty"`
	// MinSize is the smallest body that is encoded. The default is 256.
	MinSize *resource.Quantity `json:"minSize,omitempty"`
}

// Encoding is Gzip or Brotli.
//
// +kubebuilder:validation:Enum=Gzip;Brotli
type Encoding string

// The encodings.
const (
	Gzip   Encoding = "Gzip"
	Brotli Encoding = "Brotli"
)

// Cache keeps the responses to GET and HEAD. Their Cache-Control, Expires, Set-Cookie and Vary headers come first.
type Cache struct {
	// MaxAge is how long a response with status 200, 301 or 302 is kept, if its headers do not say.
	MaxAge gatewayv1.Duration `json:"maxAge"`
	// ServeStale answers with an expired response while the backend gives 500, 502, 503 or 504.
	ServeStale bool `json:"serveStale,omitempty"`
}

// ErrorPages names the Service that answers in place of errors. It learns the status from the header X-Code, and the client gets the one that it answers with.
type ErrorPages struct {
	// StatusCodes are those to replace, whether the backend or the proxy gave them.
	//
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	StatusCodes []StatusCode `json:"statusCodes"`
	// Service is the name of a Service in this namespace.
	Service gatewayv1.ObjectName `json:"service"`
	// Port is that Service's.
	//
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`
}

// Timeouts bound the exchange with a backend. 0s lifts a limit.
type Timeouts struct {
	// Connect bounds the opening of a connection.
	Connect *gatewayv1.Duration `json:"connect,omitempty"`
	// Read is the backend's longest silence.
	Read *gatewayv1.Duration `json:"read,omitempty"`
	// Write is the longest that the backend may leave a request unread.
	Write *gatewayv1.Duration `json:"write,omitempty"`
	// Request bounds the whole request, with its retries.
	Request *gatewayv1.Duration `json:"request,omitempty"`
}

// Retry tries another endpoint after a failed connection, a time-out or one of the statuses.
type Retry struct {
	// Attempts is how many may follow the first.
	//
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=15
	Attempts int32 `json:"attempts"`
	// StatusCodes are the backend's statuses that call for another attempt.
	//
	// +kubebuilder:validation:MaxItems=64
	StatusCodes []StatusCode `json:"statusCodes,omitempty"`
	// Backoff is the pause between attempts.
	Backoff *gatewayv1.Duration `json:"backoff,omitempty"`
	// NonIdempotent lets POST and PATCH be sent twice.
	NonIdempotent bool `json:"nonIdempotent,omitempty"`
}

// Balancing says how endpoints share requests.
//
// +kubebuilder:validation:XValidation:rule="(self.algorithm == 'ConsistentHash') == has(self.hashKey)",message="ConsistentHash needs a hashKey, and no other algorithm takes one"
type Balancing struct {
	// Algorithm is RoundRobin, LeastRequests, LowestLatency or ConsistentHash.
	Algorithm Algorithm `json:"algorithm"`
	// HashKey is text with variables, such as $remote_addr, $http_x_tenant or $cookie_id.
	//
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	HashKey string `json:"hashKey,omitempty"`
}

// Algorithm chooses an endpoint.
//
// +kubebuilder:validation:Enum=RoundRobin;LeastRequests;LowestLatency;ConsistentHash
type Algorithm string

// The algorithms.
const (
	RoundRobin     Algorithm = "RoundRobin"
	LeastRequests  Algorithm = "LeastRequests"
	LowestLatency  Algorithm = "LowestLatency"
	ConsistentHash Algorithm = "ConsistentHash"
)

// HealthCheck is a probe that each replica sends to each endpoint.
type HealthCheck struct {
	// Path is asked for with GET, and a status below 400 passes. Without it, the probe only opens a connection.
	//
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^/\S*$`
	Path string `json:"path,omitempty"`
	// Interval is the time between probes, and at least 1s. The default is 10s.
	//
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="the interval is at least 1s"
	Interval *gatewayv1.Duration `json:"interval,omitempty"`
	// Timeout bounds a probe. The default is 1s.
	Timeout *gatewayv1.Duration `json:"timeout,omitempty"`
	// FailureThreshold is how many failures in a row take an endpoint out. The default is 3.
	//
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	FailureThreshold int32 `json:"failureThreshold,omitempty"`
	// SuccessThreshold is how many successes in a row bring it back. The default is 1.
	//
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	SuccessThreshold int32 `json:"successThreshold,omitempty"`
}

// Nginx is carried out as it is on an Ingress. Nothing in it is executed.
// The guards of the other fields come before any directive that can answer a request.
type Nginx struct {
	// Snippet holds directives for the location, as the annotation configuration-snippet does.
	//
	// +kubebuilder:validation:MaxLength=262144
	Snippet string `json:"snippet,omitempty"`
	// ServerSnippet holds directives for the server, as the annotation server-snippet does. It covers only this policy's routes.
	//
	// +kubebuilder:validation:MaxLength=262144
	ServerSnippet string `json:"serverSnippet,omitempty"`
	// Annotations are ingress-nginx's, named without their prefix.
	//
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="!('canary' in self)",message="a canary is written with the weights of backendRefs"
	// +kubebuilder:validation:XValidation:rule="!('configuration-snippet' in self || 'server-snippet' in self)",message="use the fields snippet and serverSnippet"
	Annotations map[string]string `json:"annotations,omitempty"`
}

// RoutePolicyList is a list of RoutePolicies.
//
// +kubebuilder:object:root=true
type RoutePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RoutePolicy `json:"items"`
}
