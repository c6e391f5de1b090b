package proxy

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/balance"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/plugin"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/upstream"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// backend is a prepared routing.Backend.
type backend struct {
	spec *routing.Backend
	tls  *upstream.TLS
	pool atomic.Pointer[balance.Pool]
	turn atomic.Uint64
	// steps apply to this backend's share of requests.
	steps   []flow.Step
	plugins plugin.Set
}

func newBackend(spec *routing.Backend) *backend {
	b := &backend{spec: spec, tls: upstream.NewTLS(spec.TLS)}
	// A random start, so that frequent updates do not favour the first endpoint.
	b.turn.Store(uint64(rand.Uint32()))
	return b
}

// peer says how to speak to the backend, for a request that came over HTTPS or not.
func (p *Proxy) peer(b *backend, timeouts *routing.Timeouts, secure bool) upstream.Peer {
	peer := upstream.Peer{
		HTTP2:   b.spec.Protocol == routing.HTTP2,
		Connect: cmp.Or(timeouts.Connect, p.opts.BackendConnectTimeout),
		Read:    cmp.Or(timeouts.Read, p.opts.BackendReadTimeout),
		Write:   cmp.Or(timeouts.Write, p.opts.BackendWriteTimeout),
	}
	if timeouts.Read == 0 {
		// The default must not undercut a longer time that the route allows.
		peer.Read = max(peer.Read, timeouts.Request, timeouts.Attempt)
		if timeouts.Request == routing.NoTimeout || timeouts.Attempt == routing.NoTimeout {
			peer.Read = routing.NoTimeout
		}
	}
	if b.tls != nil && (secure || !b.spec.TLS.OnlyForHTTPS) {
		peer.TLS = b.tls
	}
	return peer
}

func (b *backend) affinity() *routing.Affinity {
	if b.spec.Balancing == nil {
		return nil
	}
	return b.spec.Balancing.Affinity
}

// choose gathers what the backend's algorithm needs of a request or stream.
func (b *backend) choose(f *flow.Flow) balance.Choice {
	choice := balance.Choice{Turn: b.turn.Add(1)}
	balancing := b.spec.Balancing
	if balancing == nil {
		return choice
	}
	if balancing.Algorithm != routing.ConsistentHash {
		choice.Algorithm = balancing.Algorithm
	} else if key := hashKey(f, balancing); key != "" {
		choice.Algorithm, choice.Hash = routing.ConsistentHash, xxhash.Sum64String(key)
	}
	return choice
}

func hashKey(f *flow.Flow, balancing *routing.Balancing) string {
	for _, template := range balancing.HashOn {
		if key := template.Expand(&f.Values); key != "" {
			return key
		}
	}
	if balancing.HashCookie == "" || f.Header == nil {
		return ""
	}
	key := f.Cookie(balancing.HashCookie)
	if key == "" {
		key = flow.NewID()
		setCookie(f, &http.Cookie{Name: balancing.HashCookie, Value: key, Path: cmp.Or(balancing.HashCookiePath, "/"), HttpOnly: true, Secure: f.Secure()})
	}
	return key
}

func setCookie(f *flow.Flow, cookie *http.Cookie) {
	f.OnResponse(func(response *http.Response) { response.Header.Add("Set-Cookie", cookie.String()) })
}

// An affinity cookie is "backend.key". The key is an endpoint's ID if the
// affinity is persistent, and otherwise a number that hashes to the endpoint.

func (b *backend) cookiePrefix() string {
	return strconv.FormatUint(xxhash.Sum64String(b.spec.Service.String()+b.spec.Address), 16) + "."
}

// pinnedKey returns the key of the request's affinity cookie if that is for this backend, or else zero.
func (b *backend) pinnedKey(f *flow.Flow, affinity *routing.Affinity) uint64 {
	if affinity == nil {
		return 0
	}
	text, ours := strings.CutPrefix(f.Cookie(affinity.Cookie), b.cookiePrefix())
	key, err := strconv.ParseUint(text, 16, 64)
	if !ours || err != nil {
		return 0
	}
	return key
}

func (b *backend) pin(f *flow.Flow, affinity *routing.Affinity, choice *balance.Choice) {
	switch key := b.pinnedKey(f, affinity); {
	case affinity.Persistent:
		choice.Pinned = key
	case key != 0:
		choice.Algorithm, choice.Hash = routing.ConsistentHash, key
	default:
		choice.Algorithm, choice.Hash = routing.ConsistentHash, rand.Uint64()|1
	}
}

// remember sets the affinity cookie, unless the client's already leads to the member.
func (b *backend) remember(f *flow.Flow, affinity *routing.Affinity, choice balance.Choice, member *balance.Member) {
	key := choice.Hash
	if affinity.Persistent {
		key = member.ID
	}
	if key == b.pinnedKey(f, affinity) {
		return
	}
	cookie := &http.Cookie{ // Secure and SameSite are the user's to choose.
		Name: affinity.Cookie, Value: b.cookiePrefix() + strconv.FormatUint(key, 16),
		Path: affinity.Path, Domain: affinity.Domain, MaxAge: int(affinity.MaxAge / time.Second),
		HttpOnly: true, Secure: affinity.Secure || f.Secure(), SameSite: sameSite[strings.ToLower(affinity.SameSite)],
	}
	if cookie.Path == "" && f.Matched.Type != routing.PathRegex {
		cookie.Path = routing.EscapeURL(f.Matched.Value)
	}
	cookie.Path = cmp.Or(cookie.Path, "/")
	if affinity.Expires > 0 {
		cookie.Expires = time.Now().Add(affinity.Expires)
	}
	setCookie(f, cookie)
}

var sameSite = map[string]http.SameSite{"lax": http.SameSiteLaxMode, "strict": http.SameSiteStrictMode, "none": http.SameSiteNoneMode}
