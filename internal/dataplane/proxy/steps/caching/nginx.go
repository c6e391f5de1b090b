package caching

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/limit"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.Cache, site *steps.Site) (pipeline.Step, error) {
	return &cache{spec, shareResponses(site)}, nil
})

type cache struct {
	*filterspec.Cache
	store *steps.Ref[*responseStore]
}

func anyHolds(x *exchange.Exchange, conditions []routing.Template) bool {
	return slices.ContainsFunc(conditions, func(condition routing.Template) bool { return condition.Holds(&x.Values) })
}

func (c *cache) Run(x *exchange.Exchange) exchange.Result {
	x.BeforeBackend(func() *message.Response { return c.lookUp(x) })
	return exchange.Continue()
}

func (c *cache) lookUp(x *exchange.Exchange) *message.Response {
	if !slices.Contains(c.Methods, x.Method) || x.Out.Upgrade {
		return nil
	}
	store := c.store.MustGet(x)
	key := limit.KeyOf([...]string{x.Namespace(), c.ID, c.Key.Raw(&x.Values), fmt.Sprintf("%q", x.Caller())})
	entry := variantFor(x, store.get(key))
	bypasses := anyHolds(x, c.Bypass)
	endFetch := func() {}
	if entry == nil && !bypasses && c.LockFor > 0 {
		if end := store.fetches.beginOrAwait(x.Context, key, c.LockFor); end != nil {
			endFetch = end
			x.OnDone(end)
		}
		entry = variantFor(x, store.get(key))
	}
	switch {
	case bypasses:
		x.CacheStatus, entry = "BYPASS", nil
	case entry == nil:
		x.CacheStatus = "MISS"
	case time.Now().Before(entry.expires):
		endFetch()
		x.CacheStatus, x.Proxied = "HIT", true
		x.NoteCause(exchange.CacheHit)
		return entry.response()
	default:
		x.CacheStatus = "EXPIRED"
	}
	// The backend must send the whole answer, or there is nothing to keep.
	for _, name := range [...]string{"If-Modified-Since", "If-Unmodified-Since", "If-None-Match", "If-Match", "Range", "If-Range"} {
		x.Header.Del(name)
	}
	x.OnResponse(func(response *message.Response) {
		if entry != nil && slices.Contains(c.StaleOn, response.StatusCode) {
			steps.ReplaceResponse(x, response, entry.response())
			x.CacheStatus, x.Proxied = "STALE", true
			x.NoteCause(exchange.CacheHit)
		} else if x.Proxied && x.Method != http.MethodHead && steps.HasBody(response) && !anyHolds(x, c.NoStore) {
			isKept := c.keep(x, store, key, response)
			if isKept {
				return // Those who wait need its body too.
			}
		}
		endFetch()
	})
	return nil
}

// variantFor returns the entry, which may be nil, unless it was stored for other request headers.
func variantFor(x *exchange.Exchange, entry *storedResponse) *storedResponse {
	if entry == nil || entry.variant != VariantOf(x.Header, entry.vary) {
		return nil
	}
	return entry
}

// keep reports whether the response may be stored.
func (c *cache) keep(x *exchange.Exchange, store *responseStore, key limit.Key, response *message.Response) bool {
	heeded, now := cmp.Or(x.Upstream, response).Header.Clone(), time.Now()
	for _, name := range c.Ignore {
		heeded.Del(name)
	}
	configured, listedStatus := c.For[response.StatusCode]
	if !listedStatus {
		configured = c.For[0]
	}
	vary, lifetime := ListedValues(heeded.Values("Vary")), LifetimeOf(heeded, configured, now)
	if lifetime <= 0 || heeded.Has("Set-Cookie") || slices.Contains(vary, "*") {
		return false
	}
	store.keep(x, key, &storedResponse{stored: now, expires: now.Add(lifetime), vary: vary, variant: VariantOf(x.Header, vary)}, response)
	return response.ContentLength <= maxStoredBody
}

func (*cache) Phase() pipeline.Phase { return pipeline.PreContent }
