// Package openid talks to OpenID Connect providers.
package openid

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/oauth2"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// Provider is an identity provider, discovered when it is first needed.
type Provider struct {
	source filterspec.OpenIDProvider
	client *http.Client
	// ctx ends with the proxy. A fetch serves many requests, so none of theirs may end it.
	ctx context.Context

	current   atomic.Pointer[Discovered]
	keys      keySet
	refreshes refreshes

	mu      sync.Mutex
	failure error
	retryAt time.Time
}

// NewProvider makes no call.
func NewProvider(ctx context.Context, source filterspec.OpenIDProvider, client *http.Client) *Provider {
	p := &Provider{source: source, client: client, ctx: oidc.ClientContext(ctx, client)}
	p.keys.init(p)
	p.refreshes.recent, _ = lru.New[string, refreshed](rememberedRefreshes) // The size is positive.
	return p
}

// Discovered is what a provider says of itself.
type Discovered struct {
	Issuer        string `json:"issuer"`
	Authorization string `json:"authorization_endpoint"`
	Token         string `json:"token_endpoint"`
	EndSession    string `json:"end_session_endpoint"`
	Keys          string `json:"jwks_uri"`

	keys    oidc.KeySet
	expires time.Time
}

// Discover keeps to what it last learnt for as long as the provider fails.
func (p *Provider) Discover() (*Discovered, error) {
	known := p.current.Load()
	if known == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		err := p.refetch()
		return p.current.Load(), err
	}
	if time.Now().After(known.expires) && p.mu.TryLock() {
		defer p.mu.Unlock()
		_ = p.refetch()
	}
	return p.current.Load(), nil
}

// refetch lets a provider that fails rest for a second. The caller holds the lock.
func (p *Provider) refetch() error {
	if known := p.current.Load(); known != nil && time.Now().Before(known.expires) {
		return nil
	}
	if time.Now().After(p.retryAt) {
		p.failure = p.fetch()
		if p.failure != nil {
			p.retryAt = time.Now().Add(time.Second)
		}
	}
	return p.failure
}

func (p *Provider) fetch() error {
	if p.source.NoDiscovery {
		p.current.Store(&Discovered{Issuer: p.source.Issuer, keys: &p.keys, expires: time.Now().Add(p.source.KeepFor)})
		return nil
	}
	// A provider is often reached under another name than its tokens carry, so its document says what the issuer is.
	provider, err := oidc.NewProvider(oidc.InsecureIssuerURLContext(p.ctx, p.source.Issuer), p.source.Issuer)
	if err != nil {
		return brief(err)
	}
	found := &Discovered{expires: time.Now().Add(p.source.KeepFor)}
	if err := provider.Claims(found); err != nil || found.Issuer == "" || found.Keys+p.source.Keys == "" {
		return errors.New("the discovery document lacks issuer or jwks_uri")
	}
	found.keys = &p.keys
	p.current.Store(found)
	return nil
}

// brief keeps a whole error page out of the log.
func brief(err error) error { return fmt.Errorf("%.300s", err.Error()) }

// algorithms are all those with a public key, so that no published key can serve as a shared secret.
var algorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.EdDSA}

// Verify returns the claims of a token that the provider has signed, and that is valid now.
func (d *Discovered) Verify(ctx context.Context, token string, want filterspec.TokenExpectations) (claims Claims, err error) {
	now := time.Now()
	verified, err := oidc.NewVerifier(d.Issuer, d.keys, &oidc.Config{
		ClientID: want.Client, SkipClientIDCheck: want.Client == "", SkipIssuerCheck: len(want.Issuers) > 0,
		SupportedSigningAlgs: algorithms, Now: func() time.Time { return now.Add(-want.Leeway) },
	}).Verify(ctx, token)
	if err != nil {
		return nil, brief(err)
	}
	if len(want.Issuers) > 0 && !slices.Contains(want.Issuers, verified.Issuer) {
		return nil, errors.New("the token's issuer is not allowed")
	}
	claims = ClaimsOf(token)
	// The library allows five minutes here, whatever the leeway.
	if start, ok := claims["nbf"].(json.Number); ok {
		if seconds, _ := start.Float64(); seconds > float64(now.Add(want.Leeway).Unix()) {
			return nil, errors.New("the token is not valid yet")
		}
	}
	return claims, nil
}

// Exchange redeems an authorization code.
func (p *Provider) Exchange(ctx context.Context, client *oauth2.Config, code, verifier string) (*oauth2.Token, error) {
	return client.Exchange(oidc.ClientContext(ctx, p.client), code, oauth2.VerifierOption(verifier))
}
