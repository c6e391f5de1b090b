// Package backend is the stage that takes a request or stream to one of a backend's endpoints, and tries others if it may.
package backend

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/go-logr/logr"
	"golang.org/x/time/rate"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/balance"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Options configure a Client.
type Options struct {
	Dialer *upstream.Dialer
	Limits upstream.Limits
	// The time-outs apply where a route sets none.
	ConnectTimeout, ReadTimeout, WriteTimeout time.Duration
	Endpoints                                 func(routing.ServicePort) *routing.Endpoints
	Shared                                    *shared.Registry
	Tasks                                     *shared.Tasks
	Log                                       logr.Logger
}

// Client reaches backends, over connections that outlive updates.
type Client struct {
	opts      Options
	exchanger *upstream.Client
	failures  failureLog
	// standardErrors bounds the lines that FastCGI backends add to the log.
	standardErrors *rate.Limiter
	affinities     affinities
}

// NewClient starts no goroutine.
func NewClient(opts Options) *Client {
	return &Client{
		opts:           opts,
		exchanger:      upstream.NewClient(opts.Dialer, opts.Limits),
		failures:       failureLog{log: opts.Log},
		standardErrors: rate.NewLimiter(10, 100),
	}
}

// Close ends the pooled connections.
func (c *Client) Close() {
	c.exchanger.Close()
	c.failures.close()
}

// Ask sends a step's own request to an address, with the default time-outs. settings is nil for plain text.
func (c *Client) Ask(ctx context.Context, request *exchange.Request, address string, settings *upstream.TLS) (*message.Response, error) {
	o := &c.opts
	return c.exchanger.Exchange(ctx, request, upstream.Peer{Address: address, TLS: settings, Connect: o.ConnectTimeout, Read: o.ReadTimeout, Write: o.WriteTimeout})
}

// Backend is a prepared routing.Backend. It can be used once it has been held.
type Backend struct {
	Spec   *routing.Backend
	client *Client
	tls    *upstream.TLS
	held   atomic.Pointer[shared.Value[*pool]]
	turn   atomic.Uint64
	// heldBudget is set if the Spec has a retry budget.
	heldBudget atomic.Pointer[shared.Value[*retryBudget]]
}

func (b *Backend) logStandardError(endpoint, text string) {
	if b.client.standardErrors.Allow() {
		b.client.opts.Log.Info("A FastCGI backend wrote to its standard error", "service", b.Spec.Service.String(), "endpoint", endpoint, "text", text)
	}
}

// Prepare fails for a backend that cannot be served as asked.
func (c *Client) Prepare(spec *routing.Backend) (*Backend, error) {
	b := &Backend{Spec: spec, client: c, tls: upstream.NewTLS(spec.TLS)}
	// A random start, so that frequent updates do not favour the first endpoint.
	b.turn.Store(uint64(rand.Uint32()))
	if spec.FailStatus != 0 && !answer.ValidStatus(spec.FailStatus) {
		return b, fmt.Errorf("%d is not a status that a backend's share can be answered with", spec.FailStatus)
	}
	return b, nil
}

// peer says how to speak to the backend, for a request that came over HTTPS or not.
func (b *Backend) peer(timeouts *routing.Timeouts, secure bool) upstream.Peer {
	peer := upstream.Peer{
		HTTP2:   b.Spec.Protocol == routing.HTTP2,
		Connect: cmp.Or(timeouts.Connect, b.client.opts.ConnectTimeout),
		Read:    cmp.Or(timeouts.Read, b.client.opts.ReadTimeout),
		Write:   cmp.Or(timeouts.Write, b.client.opts.WriteTimeout),
	}
	if timeouts.Read == 0 {
		// The default must not undercut a longer time that the route allows.
		peer.Read = max(peer.Read, timeouts.Request, timeouts.Attempt)
		if timeouts.Request == routing.NoTimeout || timeouts.Attempt == routing.NoTimeout {
			peer.Read = routing.NoTimeout
		}
	}
	if b.tls != nil && (secure || !b.Spec.TLS.OnlyForHTTPS) {
		peer.TLS = b.tls
	}
	return peer
}

// choose gathers what the backend's algorithm needs of a request or stream.
func (b *Backend) choose(x *exchange.Exchange) balance.Choice {
	choice := balance.Choice{Turn: b.turn.Add(1)}
	balancing := b.Spec.Balancing
	if balancing == nil {
		return choice
	}
	if balancing.Algorithm != routing.ConsistentHash {
		choice.Algorithm = balancing.Algorithm
	} else if key := hashKey(x, balancing); key != "" {
		choice.Algorithm, choice.Hash, choice.Subset = routing.ConsistentHash, xxhash.Sum64String(key), balancing.Subset
		// ingress-nginx's subsets follow the order in which it happened to see the endpoints, which cannot be known here.
		if b.Spec.NginxName != "" && balancing.Subset <= 1 {
			choice.Pinned = b.onNginxRing(x, key)
		}
	}
	return choice
}

func hashKey(x *exchange.Exchange, balancing *routing.Balancing) string {
	for _, template := range balancing.HashOn {
		if key := template.Expand(&x.Values); key != "" {
			return key
		}
	}
	if balancing.HashCookie == "" || x.Header == nil {
		return ""
	}
	key := x.Cookie(balancing.HashCookie)
	if key == "" {
		key = x.NewID()
		setCookie(x, &http.Cookie{Name: balancing.HashCookie, Value: key, Path: cmp.Or(balancing.HashCookiePath, "/"), HttpOnly: true, Secure: x.Secure()})
	}
	return key
}
