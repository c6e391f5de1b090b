package steps

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
)

// Ref is a step's use of a value that it shares with other steps.
type Ref[V any] struct {
	hold   func() *shared.Value[V]
	held   atomic.Pointer[shared.Value[V]]
	closes bool
}

// Share names a value that all steps with an equal key have in common. It is built in the background when the first of
// them is served, and outlives updates. If it is an io.Closer, it is closed after the last of them and their requests.
func Share[K comparable, V any](site *Site, key K, build func(context.Context) (V, error)) *Ref[V] {
	registry := site.Shared
	r := &Ref[V]{hold: func() *shared.Value[V] { return shared.Hold(registry, key, build) }}
	_, r.closes = any(*new(V)).(io.Closer)
	site.Holders = append(site.Holders, r)
	return r
}

// ShareZero is share for the one value of its type, which starts as zero.
func ShareZero[V any](site *Site) *Ref[*V] {
	return Share(site, struct{}{}, func(context.Context) (*V, error) { return new(V), nil })
}

// cacheSize bounds each cache of shareCache.
const cacheSize = 10_000

// ShareCache is share for the one cache with these types.
func ShareCache[K comparable, V any](site *Site) *Ref[*budget.Cache[K, V]] {
	return Share(site, struct{}{}, func(context.Context) (*budget.Cache[K, V], error) {
		return budget.NewCache[K, V](cacheSize), nil
	})
}

func (r *Ref[V]) Hold() {
	value := r.hold()
	value.Warm()
	r.held.Store(value)
}

func (r *Ref[V]) Release() { r.held.Load().Release() }

// Get waits for the value, which then stays open until the exchange is done.
func (r *Ref[V]) Get(x *exchange.Exchange) (V, error) {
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

// MustGet is get for a value whose build cannot fail.
func (r *Ref[V]) MustGet(x *exchange.Exchange) V {
	value, _ := r.Get(x)
	return value
}

// Peek is get without keeping the value open.
func (r *Ref[V]) Peek() (V, error) { return r.held.Load().Get() }
