package backend

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/balance"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// pool is what is known of some endpoints. Backends that name the same ones share it, across updates.
type pool struct {
	*balance.Pool
	stopProbes context.CancelFunc
}

// Close implements io.Closer.
func (p *pool) Close() error {
	if p.stopProbes != nil {
		p.stopProbes()
	}
	return nil
}

type poolKey struct {
	service routing.ServicePort
	address string
	checks  string
}

func healthOf(spec *routing.Backend) *routing.HealthChecks {
	if spec.Balancing == nil {
		return nil
	}
	return spec.Balancing.Health
}

func keyOfPool(spec *routing.Backend) poolKey {
	key := poolKey{service: spec.Service, address: spec.Address}
	if checks := healthOf(spec); checks != nil {
		key.checks = fmt.Sprintf("%#v %#v %v %d", checks.Active, checks.Passive, checks.MinHealthyPercent, spec.Protocol)
		if spec.TLS != nil && spec.TLS.Client != nil {
			key.checks += spec.TLS.Client.Digest
		}
		if spec.TLS != nil && spec.TLS.Roots != nil {
			key.checks += spec.TLS.Roots.Digest
		}
	}
	return key
}

// Hold implements [routing.Holder].
func (b *Backend) Hold() {
	c, spec := b.client, b.Spec
	held := shared.Hold(c.opts.Shared, keyOfPool(spec), func(ctx context.Context) (*pool, error) { return c.newPool(ctx, spec), nil })
	if checks := healthOf(spec); checks != nil && checks.Active != nil {
		held.Warm()
	}
	b.held.Store(held)
	if spec.RetryBudget != nil {
		b.heldBudget.Store(holdRetryBudget(c.opts.Shared, spec))
	}
	c.affinities.change(b, true)
}

// Release implements [routing.Holder].
func (b *Backend) Release() {
	b.held.Load().Release()
	if b.Spec.RetryBudget != nil {
		b.heldBudget.Load().Release()
	}
	b.client.affinities.change(b, false)
}

func (b *Backend) pool() *balance.Pool {
	p, _ := b.held.Load().Get() // Building one cannot fail.
	return p.Pool
}

// Usable reports whether the backend has an endpoint to send a request to.
func (b *Backend) Usable() bool { return b.Spec.FailStatus == 0 && len(b.pool().Healthy()) > 0 }

// Has reports whether the endpoint may still get this backend's traffic.
func (b *Backend) Has(member *balance.Member) bool {
	return b.Spec.Weight > 0 && b.Spec.FailStatus == 0 && slices.Contains(b.pool().Healthy(), member)
}

// Health implements [exchange.Pool].
func (b *Backend) Health(yield func(address string, healthy bool) bool) {
	for _, member := range b.pool().Members() {
		if !yield(member.Address, member.Healthy()) {
			return
		}
	}
}

func (c *Client) newPool(ctx context.Context, spec *routing.Backend) *pool {
	service := spec.Service
	endpoints := func() *routing.Endpoints { return c.opts.Endpoints(service) }
	if spec.Address != "" {
		fixed := &routing.Endpoints{Addresses: []string{spec.Address}}
		endpoints = func() *routing.Endpoints { return fixed }
	}
	p := &pool{Pool: balance.NewPool(endpoints, healthOf(spec))}
	if p.Probed() {
		ctx, p.stopProbes = context.WithCancel(ctx)
		c.opts.Tasks.StartWhenOpen(func(context.Context) { p.RunProbes(ctx, c.prober(spec)) })
	}
	return p
}

// prober returns the active check of a backend.
func (c *Client) prober(spec *routing.Backend) func(context.Context, string) balance.Result {
	check := spec.Balancing.Health.Active
	timeout := cmp.Or(check.Timeout, time.Second)
	peer := upstream.Peer{HTTP2: spec.Protocol == routing.HTTP2}
	if check.Type == "https" {
		settings := &routing.BackendTLS{ServerName: check.SNI, SendSNI: true, Verify: check.Verify}
		if spec.TLS != nil {
			settings.Roots, settings.Client = spec.TLS.Roots, spec.TLS.Client
		}
		peer.TLS = upstream.NewTLS(settings)
	}
	header := message.FromMap(check.Headers)
	host := header.Get("Host")
	header.Del("Host")
	return func(ctx context.Context, address string) balance.Result {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if check.Type == "tcp" {
			conn, err := c.opts.Dialer.Dial(ctx, "tcp", address, 0)
			if err == nil {
				_ = conn.Close()
			}
			return resultOf(nil, err)
		}
		peer := peer
		peer.Address, peer.Connect = address, timeout
		request := &exchange.Request{Method: http.MethodGet, Host: cmp.Or(host, address), Path: routing.EscapeURL(cmp.Or(check.Path, "/")), Header: header}
		response, err := c.exchanger.Exchange(ctx, request, peer)
		if err == nil {
			_ = response.Body.Close()
		}
		return resultOf(response, err)
	}
}

func resultOf(response *message.Response, err error) balance.Result {
	switch {
	case err != nil:
		return balance.Result{Failed: true, TimedOut: upstream.IsTimeout(err)}
	case response != nil:
		return balance.Result{Status: response.StatusCode}
	default:
		return balance.Result{}
	}
}
