package routing

import (
	"strconv"
	"time"
)

// ServicePort names one port of a Service by its number.
type ServicePort struct {
	Namespace string
	Name      string
	Port      int32
	UDP       bool
}

func (s ServicePort) String() string {
	return s.Namespace + "/" + s.Name + ":" + strconv.Itoa(int(s.Port))
}

// Endpoints are the addresses behind a Service port. They are published apart
// from routes, so that a rollout touches no route.
type Endpoints struct {
	Service ServicePort
	// PortName is the name of the Service's port.
	PortName string
	// Addresses are sorted host:port pairs that should get traffic: the ready
	// ones, or with none ready, those still serving while they terminate.
	Addresses []string
	// Pods has the name of each address's pod, or "". It is nil if none is known.
	Pods []string
	// Starting are neither ready nor terminating. They get no traffic.
	Starting []string
}

// PodOf names the pod of an entry of Addresses, or is empty.
func (e *Endpoints) PodOf(index int) string {
	if e.Pods == nil {
		return ""
	}
	return e.Pods[index]
}

// Protocol is what a backend speaks, inside TLS if the Backend has any.
type Protocol uint8

const (
	// HTTP1 is HTTP/1.1.
	HTTP1 Protocol = iota
	// HTTP2 is HTTP/2 with prior knowledge, as gRPC needs. An upgrade, such as
	// WebSocket, still uses HTTP/1.1.
	HTTP2
	// FastCGI needs the filter FastCGIParams.
	FastCGI
)

// Backend is one destination of a route or stream.
type Backend struct {
	Service ServicePort
	// Address, when set, is the host:port to dial in place of the Service's endpoints.
	Address string
	// Weight is the share among the route's backends; zero gets nothing. If all
	// are zero, requests get 500.
	Weight int32
	// FailStatus, when set, answers this backend's share of requests.
	FailStatus int
	Protocol   Protocol
	// TLS is nil for plain text.
	TLS *BackendTLS
	// Filters apply after the route's, to this backend's share only.
	Filters []Filter
	// FiltersBeforePlugins is how many of them run before any plugin. It counts only if all the route's filters do.
	FiltersBeforePlugins int
	// Balancing is nil for round robin.
	Balancing *Balancing
	// RetryBudget is nil if only the route bounds retries.
	RetryBudget *RetryBudget
	// Plugins are the Kong plugins of the Service. A route that has any has one backend.
	Plugins []Plugin
	// Kong is what only Kong's vocabulary can say. It may be nil.
	Kong *KongService
	// NginxName is set in a class of ingress-nginx's, and is its name for the backend.
	// Affinity cookies and hashed keys then lead to the endpoints that they lead to there.
	NginxName string
	// Reenters is true if Address leads to the proxy's own cluster-local listener.
	Reenters bool
}

// RetryBudget bounds the retries that all routes together send to a Service. A request that would pass it gets 503.
type RetryBudget struct {
	// Percent of the requests in each Interval may be retries.
	Percent  int
	Interval time.Duration
	// MinRetries in each MinInterval are allowed however few requests there are.
	MinRetries  int
	MinInterval time.Duration
}

// Algorithm chooses among a backend's endpoints.
type Algorithm uint8

// The algorithms.
const (
	RoundRobin Algorithm = iota
	ConsistentHash
	LeastConnections
	LowestLatency
)

// Balancing is how a backend's endpoints share requests.
type Balancing struct {
	Algorithm Algorithm
	// HashOn is tried in order, and the first non-empty value is hashed. With
	// none, the request goes round robin.
	HashOn []Template
	// AddressAsBytes hashes the client's address in its binary form. It counts only beside [Backend.NginxName].
	AddressAsBytes bool
	// Subset, if above 1, is how many endpoints share each hashed value.
	Subset int
	// HashCookie is given a random value, at HashCookiePath, when the request lacks it.
	HashCookie     string
	HashCookiePath string
	// Affinity comes before the algorithm.
	Affinity *Affinity
	Health   *HealthChecks
}

// Affinity pins a client to an endpoint with an HttpOnly cookie.
type Affinity struct {
	Cookie string
	// Header, when set, carries the session in place of the cookie.
	Header string
	// Lifetime, when set, ends a session this long after it began, whatever the client keeps.
	Lifetime time.Duration
	// Path is empty for the route's own path.
	Path     string
	Domain   string
	SameSite string
	// ConditionalSameSite leaves SameSite=None out for the browsers that would reject it.
	ConditionalSameSite bool
	// Secure forces the attribute. It is always set over HTTPS.
	Secure  bool
	MaxAge  time.Duration
	Expires time.Duration
	// Persistent keeps every client in place when endpoints are added.
	Persistent bool
}

// HealthChecks take failing endpoints out of rotation.
type HealthChecks struct {
	Active  *ActiveCheck
	Passive *HealthThresholds
	// MinHealthyPercent is the share of endpoints below which the backend answers 503.
	MinHealthyPercent float64
}

// ActiveCheck probes each endpoint.
type ActiveCheck struct {
	// Type is http, https or tcp.
	Type        string
	Path        string
	Headers     map[string][]string
	SNI         string
	Verify      bool
	Timeout     time.Duration
	Concurrency int
	// An interval of zero leaves endpoints in that state unprobed.
	HealthyInterval   time.Duration
	UnhealthyInterval time.Duration
	Thresholds        HealthThresholds
}

// HealthThresholds say how many results in a row change an endpoint's state. Zero never does.
type HealthThresholds struct {
	HealthyStatuses   []int
	UnhealthyStatuses []int
	Successes         int
	HTTPFailures      int
	TCPFailures       int
	Timeouts          int
}
