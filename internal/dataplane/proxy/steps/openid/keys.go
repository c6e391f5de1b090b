package openid

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/time/rate"
)

// outageGrace is how long keys outlast [Source.KeepFor] while the provider cannot be asked for them.
const outageGrace = 6 * time.Hour

var errNoKeys = errors.New("the provider's keys cannot be fetched")

// keySet is a provider's signing keys. Unlike the library's, it keeps the last ones through an outage.
type keySet struct {
	provider *Provider
	current  atomic.Pointer[fetchedKeys]

	// fetching is held during a fetch, and guards the limiters.
	fetching sync.Mutex
	// forUnknownKeys keeps clients with made-up tokens from flooding the provider, and attempts spares one that fails.
	forUnknownKeys, attempts *rate.Limiter
}

type fetchedKeys struct {
	oidc.StaticKeySet
	expires time.Time
}

func (k *keySet) init(provider *Provider) {
	k.provider = provider
	k.forUnknownKeys = rate.NewLimiter(rate.Every(provider.source.RefetchEvery), 1)
	k.attempts = rate.NewLimiter(10, 10)
}

// VerifySignature implements [oidc.KeySet].
func (k *keySet) VerifySignature(ctx context.Context, token string) (payload []byte, err error) {
	keys := k.usable()
	if keys == nil {
		return nil, errNoKeys
	}
	payload, err = keys.VerifySignature(ctx, token)
	if err == nil {
		return payload, nil
	}
	if newer := k.afterUnknownKey(keys); newer != keys {
		return newer.VerifySignature(ctx, token)
	}
	return nil, err
}

// usable returns nil if there are no keys that may still be believed.
func (k *keySet) usable() *fetchedKeys {
	known := k.current.Load()
	switch {
	case known.lastsFor(0):
		return known
	case !known.lastsFor(outageGrace):
		k.fetching.Lock()
	case !k.fetching.TryLock():
		return known // Only one request waits for a provider that may be down.
	}
	defer k.fetching.Unlock()
	if k.current.Load() == known {
		k.refetch()
	}
	if keys := k.current.Load(); keys.lastsFor(outageGrace) {
		return keys
	}
	return nil
}

// lastsFor reports whether the keys, which may be nil, have not been expired for longer than grace.
func (f *fetchedKeys) lastsFor(grace time.Duration) bool {
	return f != nil && time.Since(f.expires) <= grace
}

// afterUnknownKey fetches the keys again, since the provider may have begun to use a new one.
func (k *keySet) afterUnknownKey(tried *fetchedKeys) *fetchedKeys {
	k.fetching.Lock()
	defer k.fetching.Unlock()
	mayFetch := k.forUnknownKeys.Limit() == rate.Inf || k.forUnknownKeys.Tokens() >= 1
	if k.current.Load() == tried && mayFetch && k.refetch() {
		k.forUnknownKeys.Allow()
	}
	return k.current.Load()
}

// refetch reports whether it got the keys.
func (k *keySet) refetch() bool {
	if !k.attempts.Allow() {
		return false
	}
	keys, err := k.fetch()
	if err != nil {
		return false
	}
	k.current.Store(keys)
	return true
}

func (k *keySet) fetch() (*fetchedKeys, error) {
	p := k.provider
	request, err := http.NewRequestWithContext(p.ctx, http.MethodGet, cmp.Or(p.source.Keys, p.current.Load().Keys), nil)
	if err != nil {
		return nil, err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the provider answered %d", response.StatusCode)
	}
	var document struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := json.NewDecoder(response.Body).Decode(&document); err != nil {
		return nil, err
	}
	keys := &fetchedKeys{expires: time.Now().Add(p.source.KeepFor)}
	for _, written := range document.Keys {
		// A key of an unknown type must not spoil the others.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(written) == nil && key.IsPublic() {
			keys.PublicKeys = append(keys.PublicKeys, key.Key)
		}
	}
	return keys, nil
}
