package exchange

import "errors"

// Cause is why the proxy made an answer itself, or cut one short. It is for logs, spans and metrics, and never for the client.
type Cause uint8

// The causes. [Causes] describes them.
const (
	// NoCause is that of a backend's answer that was passed on whole.
	NoCause Cause = iota

	MalformedRequest
	HeadTooLarge
	MethodNotAllowed
	LoopDetected
	BodyTooLarge
	ClientBodyBroken
	ClientTimeout
	ClientLeft

	NoRoute
	MisdirectedRequest
	RouteClosed
	MatchTooCostly
	TooManyRedirects
	InvalidBackend

	GuardRefused
	StepAnswered
	StepFailed
	DependencyFailed
	CacheHit

	RequestBudget
	BufferBudget
	ProcessorBudget
	RetryBudget

	NoEndpoints
	NameNotResolved
	AddressForbidden
	ConnectionRefused
	ConnectTimeout
	ConnectFailed
	TLSMismatch
	TLSCertificate
	TLSHandshake
	BackendTimeout
	RouteTimeout
	BackendClosed
	BackendMalformed
	ResponseCut
)

// CauseInfo is a cause as users see it.
type CauseInfo struct{ Name, Meaning, Remedy string }

// Causes is the one list, by Cause.
var Causes = [...]CauseInfo{
	MalformedRequest: {"malformed_request", "The request is not valid HTTP, could be read in two ways, or hides a dot segment in its path.",
		"Correct the client."},
	HeadTooLarge: {"head_too_large", "The request line or the headers are past their limit.",
		"Send less, or raise `--max-request-line-bytes` or `--max-header-bytes`."},
	MethodNotAllowed: {"method_not_allowed", "The method is CONNECT or TRACE.", "Use another method."},
	LoopDetected: {"loop_detected", "The request has come back to the proxy five times.",
		"Find the ExternalName, authentication URL or mirror that leads to its own route."},
	BodyTooLarge: {"body_too_large", "The body is past the route's limit, or past what a step can examine.",
		"Raise the limit of the step that is named."},
	ClientBodyBroken: {"client_body_broken", "The body ended early, or its chunks are malformed.", "Look at the client and its network."},
	ClientTimeout: {"client_timeout", "The client stopped sending its body, or stopped reading the response.",
		"If such pauses are normal, raise `--client-body-timeout` or `--client-write-timeout`."},
	ClientLeft: {"client_left", "The client closed its connection before it had the whole response.",
		"If the backend was slow, raise the time-out of the client, or of the balancer before the proxy."},

	NoRoute: {"no_route", "No route matches the host and path.", "Run `signalbox explain` with the URL."},
	MisdirectedRequest: {"misdirected_request", "The connection was made for another host, with other TLS settings.",
		"None: clients try again on a new connection."},
	RouteClosed: {"route_closed", "The route has a guard that is invalid or cannot be carried out.",
		"Read the object's Events, or run `signalbox status`."},
	MatchTooCostly: {"match_too_costly", "An expression ran out of time, or a snippet's variables grew too large.",
		"Simplify the expression. Those without lookaround have no time limit."},
	TooManyRedirects: {"too_many_redirects", "Snippets or error pages routed the request anew more than ten times.",
		"Break the cycle of rewrites."},
	InvalidBackend: {"invalid_backend", "The rule has no backend, or names one that is missing or not permitted.",
		"Read the object's status and Events."},

	GuardRefused: {"guard_refused", "The guard that is named refused the caller, or sent it to sign in.",
		"Check the caller's address, credentials or rate against that guard's settings."},
	StepAnswered: {"step_answered", "The step that is named gave the answer that it is set to give, such as a redirect.",
		"If that is unexpected, run `signalbox explain` with the URL."},
	StepFailed: {"step_failed", "The step that is named could not process the request or the response.",
		"Run `signalbox explain` with the URL, and check that step's settings."},
	DependencyFailed: {"dependency_failed", "A server that the named step asks has failed: an authentication server, a directory or Redis.",
		"The proxy's log has the error. Restore that server."},
	CacheHit: {"cache_hit", "The response came from the cache.", "None."},

	RequestBudget: {"request_budget", "The namespace or the client has too many streams or large heads open.",
		"Add replicas, or raise the memory limit."},
	BufferBudget: {"buffer_budget", "The namespace or the client has used up its share of the room for bodies.",
		"Raise `--max-buffer-memory` or `--max-buffer-disk`."},
	ProcessorBudget: {"processor_budget", "The request waited ten seconds for its turn to hash a password, match or be inspected.",
		"Add processors or replicas, or limit the rate of such requests."},
	RetryBudget: {"retry_budget", "A try failed, and the Service has had all the retries that its XBackendTrafficPolicy allows.",
		"Find out why the backend fails, or raise `retryConstraint`."},

	NoEndpoints: {"no_endpoints", "The Service has no endpoint that is ready and healthy.",
		"Check the Service's selector and port, and its pods' readiness."},
	NameNotResolved: {"name_not_resolved", "The backend's name has no address in DNS.", "Correct the ExternalName or the URL."},
	AddressForbidden: {"address_forbidden", "The backend's address is a loopback, link-local or metadata one.",
		"Name a Service or a routable address."},
	ConnectionRefused: {"connection_refused", "Nothing listens on the endpoint's port.",
		"Check `targetPort`, and that the program listens on the pod's address. If it comes with rollouts, give the pod a `preStop` delay."},
	ConnectTimeout: {"connect_timeout", "The endpoint did not accept a connection in time.",
		"Look for a NetworkPolicy or a firewall between the proxy and the pod."},
	ConnectFailed: {"connect_failed", "A connection could not be made for another reason, such as a missing route.",
		"The proxy's log has the error."},
	TLSMismatch: {"tls_mismatch", "One side speaks TLS and the other does not.",
		"Set the backend's protocol, `appProtocol` or BackendTLSPolicy to what its port speaks."},
	TLSCertificate: {"tls_certificate", "The backend's certificate is not trusted, has expired, or is for another name.",
		"Correct the certificate, or the authority and the name that the route expects."},
	TLSHandshake: {"tls_handshake", "The backend refused the handshake.",
		"Check its TLS versions and ciphers, and whether it wants a client certificate."},
	BackendTimeout: {"backend_timeout", "The backend neither read nor wrote for too long.",
		"Speed up the backend, or raise the route's read or write time-out."},
	RouteTimeout: {"route_timeout", "The time that the route allows a request, or one try, ran out.",
		"Speed up the backend, or raise the route's time-out."},
	BackendClosed: {"backend_closed", "The backend closed or reset the connection without an answer.",
		"Look for a crash in the pod's log, and for a keep-alive time-out that is very short."},
	BackendMalformed: {"backend_malformed", "The backend's answer is not valid HTTP, or its head is too large.",
		"Check that the port speaks the protocol that the route expects, such as gRPC or HTTP/1."},
	ResponseCut: {"response_cut", "The backend's body broke off after its head had been passed on.",
		"Look for a crash in the pod's log."},
}

func (c Cause) String() string { return Causes[c].Name }

// NoteCause says why the proxy answers. The first note stands, since it is the most exact.
func (x *Exchange) NoteCause(cause Cause) {
	if x.Cause == NoCause {
		x.Cause = cause
	}
}

// ReplaceCause is for a step that gives up the answer that the request had.
func (x *Exchange) ReplaceCause(cause Cause, step string) { x.Cause, x.Step = cause, step }

// CauseOfBodyError is NoCause for an error that is no fault of the client's body or of a budget.
func CauseOfBodyError(err error) Cause {
	switch {
	case errors.Is(err, ErrNoRoom):
		return BufferBudget
	case errors.Is(err, ErrNoTurn):
		return ProcessorBudget
	case errors.Is(err, ErrBodyTooLarge):
		return BodyTooLarge
	case errors.Is(err, ErrClientSilent):
		return ClientTimeout
	case errors.Is(err, ErrClientBody):
		return ClientBodyBroken
	default:
		return NoCause
	}
}
