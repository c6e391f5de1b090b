package steps

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"sync/atomic"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Services are what steps may use of the proxy.
type Services struct {
	Directory Directory
	Backends  *backend.Client
	// AuthTLS is for https authentication servers.
	AuthTLS *upstream.TLS
	Shared  *shared.Registry
	Tasks   *shared.Tasks
	Log     logr.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
	Facilities
	// Tracer is nil unless the environment asks for traces.
	Tracer *Tracer
}

// Directory is what steps look up in the routing table.
type Directory interface {
	// Credential returns nils, and Consumer nil, for one that is unknown to the routes of the namespace.
	Credential(namespace, kind, key string) (*routing.Credential, exchange.Consumer)
	// The fields are those of id, username and custom_id that may have the name.
	Consumer(namespace, name string, fields ...string) exchange.Consumer
	HasCertificate(host string) bool
}

// Site is where steps stand: on a route, stream or consumer, or on the whole server.
type Site struct {
	*Services
	// Route is nil anywhere else.
	Route *routing.Route
	// Holders must be held for as long as the steps are served.
	Holders []routing.Holder
}

// Build returns the step of the settings, or why they cannot be carried out.
func (s *Site) Build(spec routing.Filter) (Step, error) {
	build := builders[reflect.TypeOf(spec)]
	if build == nil {
		return nil, errors.New("the built-in proxy does not have this filter")
	}
	return build(spec, s)
}

// Chain builds each step. It goes on after an error, so as to report them all.
func (s *Site) Chain(specs []routing.Filter) (chain Chain, errs []error) {
	for _, spec := range specs {
		if step, err := s.Build(spec); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", spec.FilterName(), err))
		} else {
			chain = append(chain, Link{Step: step})
		}
	}
	return chain, errs
}

// sideBackend returns a step that always answers, by sending a step's own request to a backend.
func (s *Site) sideBackend(spec *routing.Backend) (Step, error) {
	b, err := s.Backends.Prepare(spec)
	s.Holders = append(s.Holders, b)
	chain, errs := s.Chain(spec.Filters)
	if len(spec.Plugins) > 0 {
		errs = append(errs, errors.New("its backend cannot have plugins"))
	}
	policy := &routing.Policy{}
	return Func(func(x *exchange.Exchange) *http.Response {
		response := chain.Continue(x, nil)
		if response == nil {
			response = b.Forward(x, policy, nil)
		}
		x.EditResponse(response)
		return response
	}), errors.Join(append(errs, err)...)
}

// ref is a step's use of a value that it shares with other steps.
type ref[V any] struct {
	hold   func() *shared.Value[V]
	held   atomic.Pointer[shared.Value[V]]
	closes bool
}

// share names a value that all steps with an equal key have in common. It is built in the background when the first of
// them is served, and outlives updates. If it is an io.Closer, it is closed after the last of them and their requests.
func share[K comparable, V any](site *Site, key K, build func(context.Context) (V, error)) *ref[V] {
	registry := site.Shared
	r := &ref[V]{hold: func() *shared.Value[V] { return shared.Hold(registry, key, build) }}
	_, r.closes = any(*new(V)).(io.Closer)
	site.Holders = append(site.Holders, r)
	return r
}

// shareZero is share for the one value of its type, which starts as zero.
func shareZero[V any](site *Site) *ref[*V] {
	return share(site, struct{}{}, func(context.Context) (*V, error) { return new(V), nil })
}

// cacheSize bounds each cache of shareCache.
const cacheSize = 10_000

// shareCache is share for the one cache with these types.
func shareCache[K comparable, V any](site *Site) *ref[*budget.Cache[K, V]] {
	return share(site, struct{}{}, func(context.Context) (*budget.Cache[K, V], error) {
		return budget.NewCache[K, V](cacheSize), nil
	})
}

func (r *ref[V]) Hold() {
	value := r.hold()
	value.Warm()
	r.held.Store(value)
}

func (r *ref[V]) Release() { r.held.Load().Release() }

// get waits for the value, which then stays open until the exchange is done.
func (r *ref[V]) get(x *exchange.Exchange) (V, error) {
	held := r.held.Load()
	if !r.closes {
		return held.Get()
	}
	value, err := held.Borrow()
	if err == nil {
		x.OnDone(held.Return)
	}
	return value, err
}

// must is get for a value whose build cannot fail.
func (r *ref[V]) must(x *exchange.Exchange) V {
	value, _ := r.get(x)
	return value
}
