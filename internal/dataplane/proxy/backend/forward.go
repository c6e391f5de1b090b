package backend

import (
	"context"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/balance"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/fastcgi"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

const (
	// smallBody is the largest body of known length that is read ahead, and so can be sent again.
	smallBody = 32 << 10
	// defaultTries bounds the endpoints dialled for a route without a retry policy.
	defaultTries = 10
	// MaxTries bounds them whatever the policy says.
	MaxTries = 16
)

// Forward asks the backend, trying further endpoints as the policy allows. affinity may be nil.
func (b *Backend) Forward(x *exchange.Exchange, policy *routing.Policy, affinity *routing.Affinity) *message.Response {
	if b.Spec.FailStatus != 0 {
		x.NoEndpoints = b.Spec.FailStatus == http.StatusServiceUnavailable
		return answer.Fail(x, b.Spec.FailStatus, exchange.InvalidBackend)
	}
	pool := b.pool()
	members := pool.Healthy()
	if len(members) == 0 {
		x.NoEndpoints = true
		return answer.Fail(x, http.StatusServiceUnavailable, exchange.NoEndpoints)
	}
	stream, err := readAhead(x)
	if err != nil {
		return answer.BodyError(x, err)
	}
	ctx := x.Context
	if limit := policy.Timeouts.Request; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, x.Started.Add(limit))
		x.OnDone(cancel)
	}
	choice, peer := b.choose(x), b.peer(&policy.Timeouts, x.Secure())
	if x.Out.Duplex && policy.Timeouts.Read == 0 && peer.Read > 0 {
		// The default must not end a call that its client is still waiting for.
		peer.Read = max(peer.Read, grpcTimeout(x.Header.Get("Grpc-Timeout")))
	}
	if affinity != nil {
		b.pin(x, affinity, &choice)
	} else if policy.FollowsServiceAffinity {
		b.followOthersCookie(x, &choice)
	}

	if b.Spec.Address != "" || x.Rounds > 0 {
		x.MarkRound(x.Out.Header)
	}
	var tried []*balance.Member
	x.Forwarded = time.Now()
	budget := b.retryBudget()
	if budget != nil {
		budget.countRequest(x.Forwarded)
	}
	for {
		member := balance.Pick(members, choice, tried)
		response, err := b.attempt(ctx, x, member, peer, policy.Timeouts.Attempt)
		x.Waited = time.Since(x.Forwarded)
		if fault := stream.fault(); fault != nil && err != nil {
			return answer.BodyError(x, fault)
		}
		if x.Context.Err() == nil {
			pool.Observe(member, resultOf(response, err))
		}
		outcome := outcome{response: response, err: err, method: x.Out.Method, tries: len(tried) + 1, endpoints: len(members), took: x.Waited}
		// Trying again what may be a loop would multiply it.
		mayLoop := err == nil && (x.MayLoop() || response.StatusCode == http.StatusLoopDetected)
		if ctx.Err() != nil || stream.spent(err) || mayLoop || !outcome.callsForRetry(policy.Retry) {
			if err != nil {
				return b.failExchange(x, err)
			}
			x.Proxied = true
			if affinity != nil {
				b.remember(x, affinity, choice, member)
			}
			return response
		}
		if response != nil {
			_ = response.Body.Close()
		}
		// Without a retry policy, the request has reached no endpoint yet.
		if budget != nil && policy.Retry != nil {
			if allowed := budget.takeRetry(time.Now()); !allowed {
				return answer.Fail(x, http.StatusServiceUnavailable, exchange.RetryBudget)
			}
		}
		if retry := policy.Retry; retry != nil && retry.Backoff > 0 && !shared.Pause(ctx, retry.Backoff) {
			return b.failExchange(x, ctx.Err())
		}
		if current := pool.Healthy(); len(current) > 0 {
			members = current
		}
		tried = append(tried, member)
	}
}

// ForwardTo asks an address that the request itself has led to, once. settings is nil for plain text.
func (c *Client) ForwardTo(x *exchange.Exchange, address string, settings *upstream.TLS, timeouts *routing.Timeouts) *message.Response {
	b := &Backend{Spec: &routing.Backend{}, client: c}
	peer := b.peer(timeouts, false)
	peer.Address, peer.TLS, x.Endpoint, x.Forwarded = address, settings, address, time.Now()
	stream, err := readAhead(x)
	if err != nil {
		return answer.BodyError(x, err)
	}
	x.MarkRound(x.Out.Header)
	response, err := c.exchanger.Exchange(x.Context, &x.Out, peer)
	x.Tries++
	x.Waited = time.Since(x.Forwarded)
	if err == nil {
		x.Proxied, x.BackendStatus = true, response.StatusCode
		return response
	}
	if fault := stream.fault(); fault != nil {
		return answer.BodyError(x, fault)
	}
	return b.failExchange(x, err)
}

func (b *Backend) attempt(ctx context.Context, x *exchange.Exchange, member *balance.Member, peer upstream.Peer, limit time.Duration) (*message.Response, error) {
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		x.OnDone(cancel)
	}
	peer.Address = member.Address
	x.Endpoint, x.Pod = member.Address, member.Pod
	x.Tries++
	x.BackendStatus = 0
	if x.EndpointHost || x.Out.Host == "" {
		x.Out.Host = member.Address
	}
	balancing := b.Spec.Balancing
	if balancing != nil {
		member.Begin()
		x.OnDone(member.End)
	}
	var began time.Time
	if balancing != nil && balancing.Algorithm == routing.LowestLatency {
		began = time.Now()
	}
	response, err := b.exchange(ctx, &x.Out, peer)
	if err != nil {
		if upstream.IsDialError(err) && x.Context.Err() == nil {
			member.Avoid()
		}
		return nil, err
	}
	x.BackendStatus = response.StatusCode
	if !began.IsZero() {
		member.Measure(time.Since(began))
	}
	return response, nil
}

func (b *Backend) exchange(ctx context.Context, request *exchange.Request, peer upstream.Peer) (*message.Response, error) {
	if b.Spec.Protocol == routing.FastCGI {
		return fastcgi.Exchange(ctx, b.client.opts.Dialer, request, peer, func(text string) { b.logStandardError(peer.Address, text) })
	}
	return b.client.exchanger.Exchange(ctx, request, peer)
}

func (b *Backend) failExchange(x *exchange.Exchange, err error) *message.Response {
	if x.Context.Err() != nil {
		x.NoteCause(exchange.ClientLeft)
		return answer.New(answer.StatusClientLeft, "", nil)
	}
	cause := causeOf(err)
	x.NoteCause(cause)
	b.client.logBackendFailure(x, cause, err)
	if upstream.IsTimeout(err) {
		return answer.Error(x, http.StatusGatewayTimeout)
	}
	return answer.Error(x, http.StatusBadGateway)
}

// outcome is how an attempt ended.
type outcome struct {
	response         *message.Response
	err              error
	method           string
	tries, endpoints int
	took             time.Duration
}

func (o *outcome) callsForRetry(retry *routing.Retry) bool {
	unsent := o.err != nil && upstream.IsDialError(o.err)
	if retry == nil {
		return unsent && o.tries < min(o.endpoints, defaultTries)
	}
	tries := retry.Tries
	if tries == 0 {
		tries = o.endpoints
	}
	idempotent := o.method != http.MethodPost && o.method != http.MethodPatch && o.method != "LOCK"
	switch {
	case o.tries >= min(tries, MaxTries), retry.Within > 0 && o.took >= retry.Within, !unsent && !idempotent && !retry.NonIdempotent:
		return false
	case o.err == nil:
		return slices.Contains(retry.OnStatus, o.response.StatusCode)
	case upstream.IsTimeout(o.err):
		return retry.OnTimeout || unsent && retry.OnError
	default:
		return retry.OnError
	}
}

// readAhead holds a small body in memory. It returns the watcher of a body that is streamed instead, or nil.
func readAhead(x *exchange.Exchange) (*streamedBody, error) {
	out := &x.Out
	if out.Rest != nil && out.Length > 0 && !out.Duplex && !x.Header.Has("Expect") {
		if err := x.ReadAhead(smallBody); err != nil {
			return nil, err
		}
	}
	var stream *streamedBody
	if out.Rest != nil {
		stream = &streamedBody{body: out.Rest}
		out.Rest = stream
	}
	return stream, nil
}

// streamedBody remembers what was met while the body was read, perhaps on another goroutine.
type streamedBody struct {
	body    io.Reader
	touched atomic.Bool
	failed  atomic.Pointer[error]
}

func (s *streamedBody) Read(p []byte) (int, error) {
	s.touched.Store(true)
	n, err := s.body.Read(p)
	if err != nil && exchange.BodyStatus(err) != 0 {
		s.failed.Store(new(err))
	}
	return n, err
}

// spent is true unless the attempt ended before a transport could start on the body.
func (s *streamedBody) spent(err error) bool {
	return s != nil && (s.touched.Load() || !upstream.IsDialError(err))
}

// fault is what was wrong with the client's body, or nil.
func (s *streamedBody) fault() error {
	if s == nil || s.failed.Load() == nil {
		return nil
	}
	return *s.failed.Load()
}
