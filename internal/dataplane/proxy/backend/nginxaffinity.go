package backend

import (
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/balance"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// ingress-nginx's affinity cookie is "key|backend". The key is an endpoint's digest if the affinity is persistent,
// and otherwise any text that hashes to the endpoint. Both proxies read and write it, so a client may move between them.

// usesNginxCookie is false for a client that has a cookie in the proxy's own form, which keeps its endpoint too.
func (b *Backend) usesNginxCookie(x *exchange.Exchange, affinity *routing.Affinity) bool {
	return b.Spec.NginxName != "" && affinity.Header == "" && b.pinnedKey(x, affinity) == 0
}

func (b *Backend) nginxCookieSuffix() string {
	name := b.Spec.NginxName
	return "|" + balance.NginxDigest(balance.NginxDigest(name)+name)
}

func (b *Backend) hasNginxCookie(x *exchange.Exchange, affinity *routing.Affinity) bool {
	return affinity != nil && b.Spec.NginxName != "" && strings.HasSuffix(x.Cookie(affinity.Cookie), b.nginxCookieSuffix())
}

// nginxKeyOf heeds a cookie whichever backend it names, as ingress-nginx does.
func nginxKeyOf(x *exchange.Exchange, affinity *routing.Affinity) string {
	key, _, _ := strings.Cut(x.Cookie(affinity.Cookie), "|")
	return key
}

func (b *Backend) pinAsNginx(x *exchange.Exchange, affinity *routing.Affinity, choice *balance.Choice) {
	key := nginxKeyOf(x, affinity)
	if key == "" {
		*choice = balance.Choice{Turn: choice.Turn}
		return
	}
	// The hash decides while the endpoint cannot be reached.
	*choice = balance.Choice{Algorithm: routing.ConsistentHash, Hash: xxhash.Sum64String(key)}
	var member *balance.Member
	if affinity.Persistent {
		member = b.pool().WithNginxDigest(b.Spec.NginxName, key)
	} else {
		member = b.pool().OnNginxRing(key)
	}
	if member != nil {
		choice.Pinned = member.ID
	}
}

// nginxCookieFor returns the value that leads to the member, or "" if the client's cookie is to stay.
func (b *Backend) nginxCookieFor(x *exchange.Exchange, affinity *routing.Affinity, choice balance.Choice, member *balance.Member) string {
	if affinity.Persistent {
		if choice.Pinned == member.ID {
			return ""
		}
		return balance.NginxDigest(b.Spec.NginxName+member.Address) + b.nginxCookieSuffix()
	}
	if nginxKeyOf(x, affinity) != "" {
		return ""
	}
	// About one key in so many as there are members leads to it. The tries end in case it has just gone.
	const triesPerMember = 32
	pool := b.pool()
	for range triesPerMember * len(pool.Members()) {
		key := strconv.FormatUint(rand.Uint64(), 10)
		if pool.OnNginxRing(key) == member {
			return key + b.nginxCookieSuffix()
		}
	}
	return ""
}

// onNginxRing returns the ID of the member that ingress-nginx hashes the request to, or zero.
func (b *Backend) onNginxRing(x *exchange.Exchange, key string) uint64 {
	balancing := b.Spec.Balancing
	if balancing.AddressAsBytes {
		key = strings.ReplaceAll(key, x.ClientText, string(x.Client.AsSlice()))
	}
	if member := b.pool().OnNginxRing(key); member != nil {
		return member.ID
	}
	return 0
}
