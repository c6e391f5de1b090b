package pipeline

// Phase is a part of a request's way. The names and their order are nginx's, and so Kong's.
type Phase uint8

const (
	// PostRead is the same for all routes of a class: the forwarded headers, metrics, the access log and the server's tracer.
	PostRead Phase = iota
	// Rewrite settles whether the request may be served over this connection. The backend is chosen after it.
	Rewrite
	// Access has the route's filters and Kong's plugins, each in their own order.
	Access
	// PreContent follows every guard. It has the backend's filters, and then caches and mirrors act.
	PreContent
	phases
)

func (p Phase) String() string {
	return [phases]string{PostRead: "post-read", Rewrite: "rewrite", Access: "access", PreContent: "precontent"}[p]
}

// Pipeline has a chain for each phase.
type Pipeline [phases]Chain

// Phased is a step of a route that acts in another phase than [Access].
// One of [PreContent] is still reached where it is listed, and puts off its work with [exchange.Exchange.BeforeBackend].
type Phased interface{ Phase() Phase }

// PhaseOf says when one of a route's steps acts.
func PhaseOf(step Step) Phase {
	if phased, ok := step.(Phased); ok {
		return phased.Phase()
	}
	return Access
}
