package caching

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/limit"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.ProxyCache, site *steps.Site) (pipeline.Step, error) {
	return &proxyCache{spec, shareResponses(site)}, nil
})

type proxyCache struct {
	*filterspec.ProxyCache
	store *steps.Ref[*responseStore]
}

// directives are a Cache-Control header.
type directives map[string]string

func directivesOf(header *message.Header) directives {
	found := directives{}
	for _, directive := range ListedValues(header.Values("Cache-Control")) {
		name, value, _ := strings.Cut(directive, "=")
		found[name] = value
	}
	return found
}

func (d directives) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, ok := d[name]
		return ok
	})
}

func (c *proxyCache) tell(x *exchange.Exchange, response *message.Response, name, value string) {
	if slices.Contains(c.Tell, name) || x.Header.Has("Kong-Debug") {
		response.Header.Set(name, value)
	}
}

func (c *proxyCache) Run(x *exchange.Exchange) exchange.Result {
	x.BeforeBackend(func() *message.Response { return c.lookUp(x) })
	return exchange.Continue()
}

func (c *proxyCache) lookUp(x *exchange.Exchange) *message.Response {
	var asked directives
	if c.Directives {
		asked = directivesOf(x.Header)
	}
	if !slices.Contains(c.Methods, x.Out.Method) || x.Out.Upgrade || asked.has("no-store", "no-cache") {
		x.OnResponse(func(response *message.Response) { c.tell(x, response, "X-Cache-Status", "Bypass") })
		return nil
	}
	name, status := c.name(x), "Miss"
	entry := c.find(x, name)
	switch {
	case entry != nil && asked.accept(entry, x.Started):
		return c.hit(x, entry, name)
	case entry != nil:
		status = "Refresh"
	case asked.has("only-if-cached"):
		x.ReplaceCause(exchange.StepAnswered, c.FilterName())
		return answer.JSON(http.StatusGatewayTimeout, payload.MessageBody("Gateway Timeout"))
	}
	x.OnResponse(func(response *message.Response) {
		if !c.keep(x, name, response) {
			status = "Bypass"
		}
		c.tell(x, response, "X-Cache-Status", status)
		c.tell(x, response, "X-Cache-Key", name)
	})
	return nil
}

// keyWithCookies is where a response is kept unless it is public, since a backend may know its callers by their cookies.
func keyWithCookies(name string, cookies []string) limit.Key {
	return limit.KeyOf([...]string{name, strings.Join(cookies, "; ")})
}

// find returns nil if nothing is stored for this caller.
func (c *proxyCache) find(x *exchange.Exchange, name string) *storedResponse {
	store := c.store.MustGet(x)
	if own := store.get(keyWithCookies(name, x.Header.Values("Cookie"))); c.isStored(x, own) {
		return own
	}
	if common := store.get(keyWithCookies(name, nil)); c.isStored(x, common) && common.public {
		return common
	}
	return nil
}

func (c *proxyCache) isStored(x *exchange.Exchange, entry *storedResponse) bool {
	if entry == nil || entry.variant != VariantOf(x.Header, entry.vary) {
		return false
	}
	storeFor := cmp.Or(c.StoreFor, entry.expires.Sub(entry.stored))
	return x.Started.Before(entry.stored.Add(storeFor))
}

// keep reports whether the response is one to be stored.
func (c *proxyCache) keep(x *exchange.Exchange, name string, response *message.Response) bool {
	entry := c.entryFor(x, response)
	if entry == nil {
		return false
	}
	cookies := x.Header.Values("Cookie")
	if entry.public {
		cookies = nil
	}
	c.store.MustGet(x).keep(x, keyWithCookies(name, cookies), entry, response)
	entry.header.Del("Set-Cookie") // It is one client's.
	return true
}

func (d directives) accept(entry *storedResponse, now time.Time) bool {
	left := entry.expires.Sub(now)
	switch {
	case d.has("max-age") && now.Sub(entry.stored) > parseSeconds(d["max-age"]), d.has("min-fresh") && left < parseSeconds(d["min-fresh"]):
		return false
	case d.has("max-stale"):
		return d["max-stale"] == "" || -left <= parseSeconds(d["max-stale"])
	default:
		return left > 0
	}
}

func (c *proxyCache) hit(x *exchange.Exchange, entry *storedResponse, name string) *message.Response {
	response := entry.response()
	x.Proxied = true
	x.NoteCause(exchange.CacheHit)
	if x.Out.Method == http.MethodHead {
		response.Header.SetOrDelete("Content-Length", entry.header.Get("Content-Length"))
	}
	response.Header.Del("Age")
	c.tell(x, response, "Age", strconv.Itoa(int(max(x.Started.Sub(entry.stored), 0).Seconds())))
	c.tell(x, response, "X-Cache-Status", "Hit")
	c.tell(x, response, "X-Cache-Key", name)
	return response
}

// name has more than Kong's key: the host, and who the caller is.
func (c *proxyCache) name(x *exchange.Exchange) string {
	paths := []string{x.RawPath, x.Out.Path}
	if c.IgnoreCase {
		paths = []string{strings.ToLower(paths[0]), strings.ToLower(paths[1])}
	}
	query := payload.ParseForm(x.Out.Query)
	varied := [][]string{slices.Sorted(query.Pairs())}
	if len(c.Params) > 0 {
		varied = nil
	}
	for _, name := range c.Params {
		varied = append(varied, slices.Sorted(slices.Values(query.Values(name))))
	}
	for _, name := range c.Headers {
		varied = append(varied, payload.SentValues(x, name))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q%q", []string{c.ID, x.Namespace(), steps.RouteName(x), steps.ServiceName(x), x.Host, x.Out.Method}, x.Caller(), paths, varied))
	return hex.EncodeToString(sum[:])
}

// entryFor returns nil for a response that is not to be kept.
func (c *proxyCache) entryFor(x *exchange.Exchange, response *message.Response) *storedResponse {
	// Kong heeds these only under cache_control, and so gives one caller another's response.
	allowed := directivesOf(response.Header)
	if allowed.has("private", "no-store") {
		return nil
	}
	now, lifetime, vary := time.Now(), c.TTL, ListedValues(response.Header.Values("Vary"))
	if c.Directives {
		heeded := response.Header.Clone()
		heeded.Del("X-Accel-Expires")
		lifetime = LifetimeOf(heeded, 0, now)
	}
	name, parameters, err := mime.ParseMediaType(strings.ToLower(strings.Join(response.Header.Values("Content-Type"), ",")))
	wanted := func(want filterspec.MediaType) bool {
		matches, _ := path.Match(want.Name, name)
		return matches && maps.Equal(want.Parameters, parameters)
	}
	isWanted := err == nil && slices.Contains(c.Statuses, response.StatusCode) && slices.ContainsFunc(c.ContentTypes, wanted)
	isReusable := lifetime > 0 && !slices.Contains(vary, "*")
	fits := response.ContentLength <= maxStoredBody
	if !x.Proxied || !isWanted || !isReusable || !fits {
		return nil
	}
	return &storedResponse{stored: now, expires: now.Add(lifetime), vary: vary, variant: VariantOf(x.Header, vary), public: allowed.has("public")}
}

func (*proxyCache) Phase() pipeline.Phase { return pipeline.PreContent }
