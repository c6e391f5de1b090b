// Package exchange is one request on its way through the proxy, as every stage sees it. It names no HTTP server.
package exchange

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Exchange is one request with its response, or one stream. It belongs to its request's goroutine.
// A request's is used again afterwards, and so is the memory of its text: see package message.
type Exchange struct {
	// Values describe the request as it came, but share Header with Out.
	routing.Values
	// Out is what the backend will be asked.
	Out Request
	// Context ends when the client leaves.
	Context context.Context
	// Conn and Writer are nil for a stream and for a fork.
	Conn   *Conn
	Writer Writer
	// Budgets are set by [Exchange.DrawOn].
	Budgets *budget.Set
	// Started is when the request came, and Forwarded when a backend was first asked.
	Started, Forwarded time.Time

	// Proto is the client's version, such as HTTP/1.1.
	Proto      string
	ProtoMajor int
	// Framed is true if the request gave its length, or has a body of unknown length.
	Framed bool
	// PortForwarded is true if Port is a trusted peer's word.
	PortForwarded bool
	// Close ends the client's connection after the response.
	Close bool
	// ClientText is Client as text.
	ClientText string
	// RealIP is the client according to a trusted peer's X-Real-IP, which Kong prefers. It may be zero.
	RealIP netip.Addr
	// Claimed has the peer's forwarded headers, believed or not. It is nil without any.
	Claimed *message.Header
	// Authorization is the client's, once a step has kept it from the backend.
	Authorization []string

	// These are set by matching. Without a route, only Style is.
	Style   *Style
	Owner   *report.Object
	Route   *routing.Route
	Backend *routing.Backend
	Pool    Pool
	// Meter counts the exchange for its route, and BackendMeter for its backend. Either may be nil.
	Meter, BackendMeter Meter
	// ClientAuth are the client certificate checks of the hosts that the request falls under.
	ClientAuth [2]*routing.ClientAuth

	// Consumer is nil until a step has identified one, and Credential also for an anonymous consumer.
	Consumer   Consumer
	Credential *routing.Credential
	// CorrelationID, and TraceID with the format of its header, are for logs.
	CorrelationID, TraceFormat, TraceID string

	// EndpointHost sends the endpoint's address as Host.
	EndpointHost bool
	// FixedPath and FixedHost keep later rewrites from what an earlier step has set.
	FixedPath, FixedHost bool

	// Proxied is set when a backend has answered, and FromScript when a script has written the response's body.
	Proxied, FromScript bool
	// NoEndpoints is set when the backend had nowhere to send the request.
	NoEndpoints bool
	// Cause is why the proxy answers or cuts the answer short, and Step names the step that did, if one did.
	Cause Cause
	Step  string
	// Endpoint is the address that was asked last, and Waited how long the backend took to answer.
	Endpoint string
	Waited   time.Duration
	// Pod is the endpoint's, if that is known. Tries counts those asked, and BackendStatus is the last one's answer, or zero.
	Pod                  string
	Tries, BackendStatus int
	// Received and Sent count the bodies' bytes, and Status is what the client got. They are set for [Exchange.OnDone].
	Received, Sent int64
	Status         int
	// Took is the whole time of a request that is counted. It is set for meters.
	Took time.Duration

	// Response is set while steps edit it. Upstream is its head as the backend sent it, if the route keeps the request.
	Response, Upstream *message.Response
	CacheStatus        string

	// Redirect is what led to the present route, and Redirects counts those so far.
	Redirect  InternalRedirect
	Redirects int
	// Prepared are the request's headers before any route's steps, if the route keeps them.
	Prepared *message.Header
	Script   ScriptState

	// Rounds is how often the request has been through a Signalbox before. See [Exchange.MarkRound].
	Rounds int
	// HeadBytes is what the request's stream and head take from the budget for open requests, once it has a route.
	HeadBytes int64
	// Overloaded is set if that budget had no room. The answer must then not wait for its client.
	Overloaded bool

	caller        caller
	backtracked   time.Duration
	memory        budget.Account
	open          budget.Account
	intercept     func(*message.Response) Result
	beforeBackend []func() *message.Response
	onSent        []func(*Exchange)
	onResponse    []ResponseEdit
	onDone        []func()
}

// Style is how the proxy words what it adds to responses.
type Style struct {
	// ErrorPage makes the proxy's own response with an error status.
	ErrorPage func(x *Exchange, status int) *message.Response
	// Server is the header for a response that has none. It may be empty.
	Server string
}

// Consumer is a caller that a credential identifies.
type Consumer interface {
	Spec() *routing.Consumer
	// Realm keeps apart the equally named consumers of different namespaces.
	Realm() string
}

// Pool is a backend's endpoints.
type Pool interface {
	// Health yields each endpoint's address, and whether it may get traffic.
	Health(yield func(address string, healthy bool) bool)
}

// Meter counts a route's finished exchanges.
type Meter interface{ Record(x *Exchange) }

// ResponseEdit changes a response in place. It may wrap or replace the body.
type ResponseEdit func(*message.Response)

// DrawOn names the budgets that the request's buffers and slow work come from.
func (x *Exchange) DrawOn(budgets *budget.Set) {
	x.Budgets = budgets
	x.memory.From = budgets.Memory
	x.open.From = budgets.Requests
	x.Backtracker = x
}

// OnResponse has edit see the response, whoever makes it. The last one added runs first.
func (x *Exchange) OnResponse(edit ResponseEdit) { x.onResponse = append(x.onResponse, edit) }

// OnDone has done run when the response has been written, or given up. The client may not have its end yet, so done must be quick.
func (x *Exchange) OnDone(done func()) { x.onDone = append(x.onDone, done) }

// OnSent has record run after all that OnDone was given, when the client waits for nothing more. It is for logs and spans.
func (x *Exchange) OnSent(record func(*Exchange)) { x.onSent = append(x.onSent, record) }

// BeforeBackend has step run once every guard has admitted the request, wherever it stands among them.
// It is for caches and mirrors, which must never serve a caller whom a later step refuses.
func (x *Exchange) BeforeBackend(step func() *message.Response) {
	x.beforeBackend = append(x.beforeBackend, step)
}

// Admitted runs what BeforeBackend was given. It returns nil if the backend is to be asked.
func (x *Exchange) Admitted() *message.Response {
	waiting := x.beforeBackend
	x.beforeBackend = nil
	for _, step := range waiting {
		if response := step(); response != nil {
			return response
		}
	}
	return nil
}

// ReverseEditsSince has the edits that follow the first few see the response in the order in which they were added.
func (x *Exchange) ReverseEditsSince(first int) { slices.Reverse(x.onResponse[first:]) }

// EditResponse runs what OnResponse was given.
func (x *Exchange) EditResponse(response *message.Response) {
	x.Response = response
	for _, edit := range slices.Backward(x.onResponse) {
		edit(response)
	}
}

// Done runs what OnDone was given, and has the exchange counted.
func (x *Exchange) Done() {
	if x.Meter != nil {
		x.Took = time.Since(x.Started)
	}
	for _, done := range slices.Backward(x.onDone) {
		done()
	}
	if x.Meter != nil {
		x.Meter.Record(x)
	}
	if x.BackendMeter != nil {
		x.BackendMeter.Record(x)
	}
	x.memory.Close()
	if !x.HasRecords() {
		x.open.Close()
	}
}

// HasRecords reports whether [Exchange.Record] has anything to do.
func (x *Exchange) HasRecords() bool { return len(x.onSent) > 0 }

// Record follows Done, and runs what OnSent was given.
func (x *Exchange) Record() {
	for _, record := range slices.Backward(x.onSent) {
		record(x)
	}
	x.open.Close()
}

// Fork returns a copy of the request, without its body, for a second exchange that may outlive this one. The caller calls its Done.
func (x *Exchange) Fork() *Exchange {
	fork := &Exchange{Values: x.Detached(), Context: x.Context, Started: x.Started, Style: x.Style, Owner: x.Owner, Route: x.Route, Rounds: x.Rounds}
	fork.DrawOn(x.Budgets)
	for _, name := range [...]string{"Connection", "Upgrade", "Expect"} {
		fork.Header.Del(name)
	}
	fork.Out = Request{
		Method:    strings.Clone(x.Out.Method),
		Host:      strings.Clone(x.Out.Host),
		Path:      strings.Clone(x.Out.Path),
		Query:     strings.Clone(x.Out.Query),
		BareQuery: x.Out.BareQuery,
		Header:    fork.Header,
	}
	return fork
}

// Secure reports whether the client used HTTPS.
func (x *Exchange) Secure() bool { return x.Scheme == "https" }

// URL is the address that the client asked for.
func (x *Exchange) URL() string { return x.Scheme + "://" + x.Authority + x.SentTarget() }

// SentTarget is the client's target with its dot segments resolved, so that it names the path that was first matched.
func (x *Exchange) SentTarget() string {
	path, _, _ := strings.Cut(x.RequestURI, "?")
	_, raw, _ := routing.CleanPath(path) // A request whose path is refused gets no further.
	return raw + x.RequestURI[len(path):]
}

// Namespace is that of the request's route, or empty.
func (x *Exchange) Namespace() string {
	if x.Owner == nil {
		return ""
	}
	return x.Owner.Namespace
}

// Reset empties the exchange for another request, once [Exchange.Record] has run.
func (x *Exchange) Reset() {
	onSent, onResponse, onDone := x.onSent, x.onResponse, x.onDone
	*x = Exchange{}
	x.onSent, x.onResponse, x.onDone = emptied(onSent), emptied(onResponse), emptied(onDone)
}

func emptied[T any](list []T) []T {
	clear(list[:cap(list)])
	return list[:0]
}

// NewID returns 32 random hex digits. They tell requests apart, and guard nothing.
func (x *Exchange) NewID() string {
	var raw [16]byte
	binary.LittleEndian.PutUint64(raw[:], rand.Uint64())
	binary.LittleEndian.PutUint64(raw[8:], rand.Uint64())
	var text [32]byte
	hex.Encode(text[:], raw[:])
	return x.Out.Arena.Keep(text[:])
}
