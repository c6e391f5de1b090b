package proxy

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/balance"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/upstream"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// pools shares what is known of endpoints among the backends that name them,
// and across updates. Only the Model's goroutine uses it.
type pools struct {
	held map[poolKey]*heldPool
	// released may be held again before the commit ends, and then lose nothing.
	released []poolKey
}

type poolKey struct {
	service routing.ServicePort
	address string
	checks  string
}

type heldPool struct {
	pool       *balance.Pool
	holders    int
	stopProbes context.CancelFunc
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

func (p *Proxy) holdPool(spec *routing.Backend) *balance.Pool {
	key := keyOfPool(spec)
	held := p.pools.held[key]
	if held == nil {
		held = p.newPool(spec)
		if p.pools.held == nil {
			p.pools.held = map[poolKey]*heldPool{}
		}
		p.pools.held[key] = held
	}
	held.holders++
	return held.pool
}

func (p *Proxy) newPool(spec *routing.Backend) *heldPool {
	service := spec.Service
	endpoints := func() *routing.Endpoints { return p.table.Endpoints(service) }
	if spec.Address != "" {
		fixed := &routing.Endpoints{Addresses: []string{spec.Address}}
		endpoints = func() *routing.Endpoints { return fixed }
	}
	held := &heldPool{pool: balance.NewPool(endpoints, healthOf(spec))}
	if held.pool.Probed() {
		ctx, stop := context.WithCancel(p.tasks.ctx)
		held.stopProbes = stop
		p.tasks.startWhenOpen(func(context.Context) { held.pool.RunProbes(ctx, p.prober(spec)) })
	}
	return held
}

func (s *pools) release(spec *routing.Backend) {
	key := keyOfPool(spec)
	s.held[key].holders--
	s.released = append(s.released, key)
}

func (s *pools) sweep() {
	for _, key := range s.released {
		if held := s.held[key]; held != nil && held.holders == 0 {
			delete(s.held, key)
			if held.stopProbes != nil {
				held.stopProbes()
			}
		}
	}
	s.released = nil
}

// prober returns the active check of a backend.
func (p *Proxy) prober(spec *routing.Backend) func(context.Context, string) balance.Result {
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
	header := http.Header{}
	for name, values := range check.Headers {
		header[http.CanonicalHeaderKey(name)] = values
	}
	host := header.Get("Host")
	header.Del("Host")
	return func(ctx context.Context, address string) balance.Result {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if check.Type == "tcp" {
			conn, err := p.dialer.Dial(ctx, "tcp", address, 0)
			if err == nil {
				_ = conn.Close()
			}
			return resultOf(nil, err)
		}
		peer := peer
		peer.Address, peer.Connect = address, timeout
		request := &upstream.Request{Method: http.MethodGet, Host: cmp.Or(host, address), Path: routing.EscapeURL(cmp.Or(check.Path, "/")), Header: header}
		response, err := p.exchanger.Exchange(ctx, request, peer)
		if err == nil {
			_ = response.Body.Close()
		}
		return resultOf(response, err)
	}
}

func resultOf(response *http.Response, err error) balance.Result {
	switch {
	case err != nil:
		return balance.Result{Failed: true, TimedOut: upstream.IsTimeout(err)}
	case response != nil:
		return balance.Result{Status: response.StatusCode}
	default:
		return balance.Result{}
	}
}
