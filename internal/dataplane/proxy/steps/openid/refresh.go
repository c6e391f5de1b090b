package openid

import (
	"crypto/sha256"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"
)

const (
	// rememberFor covers the time until a slow page brings the browser its new cookie.
	rememberFor         = 2 * time.Minute
	rememberedRefreshes = 1000
)

// refreshes keeps a refresh token from being sent twice, which has a provider end the session.
type refreshes struct {
	underWay singleflight.Group
	recent   *lru.Cache[string, refreshed]
}

// refreshed is what the provider issued for a refresh token.
type refreshed struct {
	token *oauth2.Token
	at    time.Time
}

// refreshKey has the client too, since other namespaces may use the same provider.
func refreshKey(client *oauth2.Config, refreshToken string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q%q", client.Endpoint.TokenURL, client.ClientID, client.ClientSecret, refreshToken))
	return string(sum[:])
}

// Refresh asks once for all the requests that bring one refresh token within a short time.
func (p *Provider) Refresh(client *oauth2.Config, refreshToken string) (*oauth2.Token, error) {
	key := refreshKey(client, refreshToken)
	shared, err, _ := p.refreshes.underWay.Do(key, func() (any, error) {
		earlier, found := p.refreshes.recent.Get(key)
		if !found || time.Since(earlier.at) > rememberFor {
			earlier = refreshed{token: &oauth2.Token{RefreshToken: refreshToken}, at: time.Now()}
		} else if earlier.token.Expiry.IsZero() || time.Now().Before(earlier.token.Expiry) {
			return earlier.token, nil
		}
		// The latest refresh token is used, since the provider may have replaced the one that the browser brought.
		latest := earlier.token.RefreshToken
		token, err := client.TokenSource(p.ctx, &oauth2.Token{RefreshToken: latest}).Token()
		if err != nil {
			return nil, err
		}
		p.refreshes.recent.Add(key, refreshed{token: token, at: earlier.at})
		p.refreshes.recent.Add(refreshKey(client, latest), refreshed{token: token, at: time.Now()})
		return token, nil
	})
	token, _ := shared.(*oauth2.Token)
	return token, err
}
