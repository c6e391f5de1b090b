package backend

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/balance"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Affinity may be nil.
func (b *Backend) Affinity() *routing.Affinity {
	if b.Spec.Balancing == nil {
		return nil
	}
	return b.Spec.Balancing.Affinity
}

// Pins reports whether the request's affinity cookie names this backend. affinity may be nil.
func (b *Backend) Pins(x *exchange.Exchange, affinity *routing.Affinity) bool {
	return b.pinnedKey(x, affinity) != 0 || b.hasNginxCookie(x, affinity)
}

func setCookie(x *exchange.Exchange, cookie *http.Cookie) {
	x.OnResponse(func(response *message.Response) { response.Header.Add("Set-Cookie", cookie.String()) })
}

// An affinity cookie is "backend.key". The key is an endpoint's ID if the
// affinity is persistent, and otherwise a number that hashes to the endpoint.
// A session with a lifetime adds ".start", in Unix milliseconds.

func (b *Backend) cookiePrefix() string {
	return strconv.FormatUint(xxhash.Sum64String(b.Spec.Service.String()+b.Spec.Address), 16) + "."
}

// pinnedKey returns the key of the request's affinity cookie if that is for this backend, or else zero.
func (b *Backend) pinnedKey(x *exchange.Exchange, affinity *routing.Affinity) uint64 {
	if affinity == nil {
		return 0
	}
	text, ours := strings.CutPrefix(sessionOf(x, affinity), b.cookiePrefix())
	text, start, _ := strings.Cut(text, ".")
	if affinity.Lifetime > 0 {
		began, _ := strconv.ParseInt(start, 16, 64) // One without a start has long ended.
		ours = ours && x.Started.Sub(time.UnixMilli(began)) < affinity.Lifetime
	}
	key, err := strconv.ParseUint(text, 16, 64)
	if !ours || err != nil {
		return 0
	}
	return key
}

func sessionOf(x *exchange.Exchange, affinity *routing.Affinity) string {
	if affinity.Header != "" {
		return x.Header.Get(affinity.Header)
	}
	return x.Cookie(affinity.Cookie)
}

func (b *Backend) pin(x *exchange.Exchange, affinity *routing.Affinity, choice *balance.Choice) {
	if b.usesNginxCookie(x, affinity) {
		b.pinAsNginx(x, affinity, choice)
		return
	}
	choice.Subset = 0
	choice.Pinned = 0
	switch key := b.pinnedKey(x, affinity); {
	case affinity.Persistent:
		choice.Pinned = key
	case key != 0:
		choice.Algorithm, choice.Hash = routing.ConsistentHash, key
	default:
		choice.Algorithm, choice.Hash = routing.ConsistentHash, rand.Uint64()|1
	}
}

// cookieFor returns the value that leads to the member, or "" if the client's cookie is to stay.
func (b *Backend) cookieFor(x *exchange.Exchange, affinity *routing.Affinity, choice balance.Choice, member *balance.Member) string {
	if b.usesNginxCookie(x, affinity) {
		return b.nginxCookieFor(x, affinity, choice, member)
	}
	key := choice.Hash
	if affinity.Persistent {
		key = member.ID
	}
	if key == b.pinnedKey(x, affinity) {
		return ""
	}
	value := b.cookiePrefix() + strconv.FormatUint(key, 16)
	if affinity.Lifetime > 0 {
		value += "." + strconv.FormatInt(x.Started.UnixMilli(), 16)
	}
	return value
}

// remember sets the affinity cookie, unless the client's already leads to the member.
func (b *Backend) remember(x *exchange.Exchange, affinity *routing.Affinity, choice balance.Choice, member *balance.Member) {
	value := b.cookieFor(x, affinity, choice, member)
	if value == "" {
		return
	}
	if affinity.Header != "" {
		x.OnResponse(func(response *message.Response) { response.Header.Set(affinity.Header, value) })
		return
	}
	cookie := &http.Cookie{ // Secure and SameSite are the user's to choose.
		Name: affinity.Cookie, Value: value,
		Path: affinity.Path, Domain: affinity.Domain, MaxAge: int(affinity.MaxAge / time.Second),
		HttpOnly: true, Secure: affinity.Secure || x.Secure(), SameSite: sameSite[strings.ToLower(affinity.SameSite)],
	}
	// No browser would send back a cookie whose path is an expression.
	if path := x.Route.WrittenPath(); cookie.Path == "" && (x.Matched.Type != routing.PathRegex || !strings.ContainsAny(path, `()[]{}*+?|^$\`)) {
		cookie.Path = routing.EscapeURL(path)
	}
	if affinity.ConditionalSameSite && cookie.SameSite == http.SameSiteNoneMode && rejectsSameSiteNone.MatchString(x.Header.Get("User-Agent")) {
		cookie.SameSite = 0
	}
	cookie.Path = cmp.Or(cookie.Path, "/")
	if affinity.Expires > 0 {
		cookie.Expires = time.Now().Add(affinity.Expires)
	}
	setCookie(x, cookie)
}

var sameSite = map[string]http.SameSite{"lax": http.SameSiteLaxMode, "strict": http.SameSiteStrictMode, "none": http.SameSiteNoneMode}

// rejectsSameSiteNone matches the browsers that drop such a cookie, or take it for Strict.
var rejectsSameSiteNone = regexp.MustCompile(`Chrom(e|ium)/(5[1-9]|6[0-6])\.|(iPhone|iPad;) .*OS 12_|Mac OS X 10_14.*Version/.* Safari/`)

// affinities has, for each Service port, the cookies that routes pin clients to it with.
type affinities struct{ byService sync.Map }

func (a *affinities) of(service routing.ServicePort) []*routing.Affinity {
	stored, _ := a.byService.Load(service)
	all, _ := stored.([]*routing.Affinity)
	return all
}

// change runs on the Model's goroutine.
func (a *affinities) change(b *Backend, held bool) {
	affinity := b.Affinity()
	if affinity == nil {
		return
	}
	all := slices.Clone(a.of(b.Spec.Service))
	if at := slices.Index(all, affinity); held {
		all = append(all, affinity)
	} else if at >= 0 {
		all = slices.Delete(all, at, at+1)
	}
	if len(all) == 0 {
		a.byService.Delete(b.Spec.Service)
	} else {
		a.byService.Store(b.Spec.Service, all)
	}
}

// followOthersCookie heeds a cookie that another route set, since to ingress-nginx affinity belongs to the Service's port.
func (b *Backend) followOthersCookie(x *exchange.Exchange, choice *balance.Choice) {
	if !x.Header.Has("Cookie") {
		return
	}
	if all := b.client.affinities.of(b.Spec.Service); len(all) > 0 && b.Pins(x, all[0]) {
		b.pin(x, all[0], choice)
	}
}
