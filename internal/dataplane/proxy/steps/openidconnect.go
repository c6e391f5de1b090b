package steps

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/openid"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// OpenIDConnect admits the callers whom an identity provider vouches for.
type OpenIDConnect struct {
	routing.Authentication
	Source    openid.Source
	VerifyTLS bool
	Timeout   time.Duration
	Expect    openid.Expectations
	Require   []openid.Requirement

	// Bearer is nil unless callers may bring a token, and Login unless browsers may sign in.
	Bearer *BearerToken
	Login  *Login

	// These are paths to claims. ConsumerBy are the fields of a consumer that ConsumerClaim may equal.
	CredentialClaim, GroupsClaim, ConsumerClaim []string
	ConsumerBy                                  []string
	ConsumerOptional                            bool

	// ClaimHeaders and the two tokens' headers go to the backend. An empty name is none.
	ClaimHeaders                     []ClaimHeader
	AccessTokenHeader, IDTokenHeader TokenHeader

	Unauthorized, Forbidden Refusal
}

// BearerToken says where a caller's token may be.
type BearerToken struct {
	InHeader, InQuery, InBody, Hide bool
	Cookie                          string
	// Audiences are this application's names, of which a token must have one. It is nil if a requirement checks that.
	Audiences []string
}

// ClaimHeader passes on a claim.
type ClaimHeader struct {
	Name string
	Path []string
}

// TokenHeader passes on a token, after Prefix.
type TokenHeader struct{ Name, Prefix string }

// Refusal is a message, or else a place to send the browser.
type Refusal struct{ Message, Location string }

// FilterName implements [routing.Filter].
func (*OpenIDConnect) FilterName() string { return "openid-connect" }

var _ = define(func(spec *OpenIDConnect, site *Site) (Step, error) {
	type providerKey struct {
		openid.Source
		verify  bool
		timeout time.Duration
	}
	services := site.Services
	o := &openIDConnect{OpenIDConnect: spec, services: services}
	o.provider = share(site, providerKey{spec.Source, spec.VerifyTLS, spec.Timeout}, func(ctx context.Context) (*openid.Provider, error) {
		return openid.NewProvider(ctx, spec.Source, services.Backends.HTTP(services.clientTLS(spec.VerifyTLS), spec.Timeout)), nil
	})
	issuer, err := url.Parse(spec.Source.Issuer)
	if err != nil {
		return nil, errors.New("the issuer is not a URL")
	}
	o.challenge = challenge("Bearer", issuer.Hostname())
	if spec.Login != nil {
		client := spec.Source.Issuer + " " + spec.Login.Client.ClientID
		o.sessions, o.logins = newCookieJar[tokens](spec.Login.Session, "tokens "+client), newCookieJar[pendingLogin](spec.Login.Pending, "login "+client)
	}
	check := authenticate(spec.Authentication, site, o)
	return Func(func(x *exchange.Exchange) *http.Response {
		// Even a request that passes unchecked must not bring its own claims.
		for _, header := range spec.ClaimHeaders {
			exchange.DropHeader(x.Header, header.Name)
		}
		for _, header := range [...]TokenHeader{spec.AccessTokenHeader, spec.IDTokenHeader} {
			if header.Name != "Authorization" {
				exchange.DropHeader(x.Header, header.Name)
			}
		}
		return check(x)
	}), nil
})

type openIDConnect struct {
	*OpenIDConnect
	services  *Services
	provider  *ref[*openid.Provider]
	challenge string
	sessions  *cookieJar[tokens]
	logins    *cookieJar[pendingLogin]
}

func (o *openIDConnect) Run(x *exchange.Exchange) *http.Response {
	token := o.Bearer.take(x)
	if token == "" && o.Login == nil {
		return o.unauthorized(x, o.challenge)
	}
	provider, err := o.provider.must(x).Discover()
	if err != nil {
		return o.services.unexpected(x, "openid-connect", err)
	}
	if token == "" {
		return o.runBrowser(x, provider)
	}
	claims, err := provider.Verify(x.Context, token, o.Expect)
	if err != nil {
		return o.unauthorized(x, withError(o.challenge, "invalid_token"))
	}
	if o.Bearer.Audiences != nil && !claims.MeantFor(o.Bearer.Audiences) {
		return o.Forbidden.answer(x, http.StatusForbidden, withError(o.challenge, "invalid_token"))
	}
	return o.admit(x, claims, &tokens{Access: token})
}

// take returns the caller's token, or "". b may be nil.
func (b *BearerToken) take(x *exchange.Exchange) string {
	if b == nil {
		return ""
	}
	if scheme, token, _ := strings.Cut(exchange.First(x.Header, "Authorization"), " "); b.InHeader && strings.EqualFold(scheme, "Bearer") {
		if b.Hide {
			delete(x.Header, "Authorization")
		}
		return strings.TrimSpace(token)
	}
	const name = "access_token"
	var (
		found []string
		body  bodyFields
	)
	if b.InQuery {
		found = parseForm(x.Out.Query).values(name)
	}
	if len(found) == 0 && b.InBody && requestMedia(x.Header) == formMedia {
		if body, _ = requestFields(x); body != nil { //nolint:bodyclose // A body that cannot be searched has no token.
			found = body.values(name)
		}
	}
	if len(found) == 0 && b.Cookie != "" {
		return x.Cookie(b.Cookie)
	} else if len(found) == 0 {
		return ""
	}
	if b.Hide {
		hideKey(x, name, body)
	}
	return found[0]
}

func (o *openIDConnect) unauthorized(x *exchange.Exchange, challenge string) *http.Response {
	return o.Unauthorized.answer(x, http.StatusUnauthorized, challenge)
}

func (r *Refusal) answer(x *exchange.Exchange, status int, challenge string) *http.Response {
	if r.Location != "" {
		return answer.Redirect(http.StatusFound, r.Location)
	}
	response := answer.Message(x, status, r.Message)
	response.Header.Set("WWW-Authenticate", challenge)
	return response
}

// admit checks claims that are known to be true.
func (o *openIDConnect) admit(x *exchange.Exchange, claims openid.Claims, held *tokens) *http.Response {
	consumer := o.consumerOf(x, claims)
	if !claims.Meet(o.Require) || consumer == nil && len(o.ConsumerClaim) > 0 && !o.ConsumerOptional {
		return o.Forbidden.answer(x, http.StatusForbidden, withError(o.challenge, "insufficient_scope"))
	}
	subject := claims.Text(o.CredentialClaim...)
	// Callers without a subject must still not share a quota or a cached response.
	credential := &routing.Credential{Type: "openid-connect", ID: subject, Key: o.Source.Issuer + " " + cmp.Or(subject, held.Access)}
	if len(o.GroupsClaim) > 0 {
		credential.Groups = append([]string{}, claims.List(o.GroupsClaim...)...)
		exchange.SetOrDelete(x.Header, "X-Authenticated-Groups", exchange.HeaderText(strings.Join(credential.Groups, ", ")))
	}
	identify(x, consumer, credential, subject)
	for _, header := range o.ClaimHeaders {
		exchange.SetOrDelete(x.Header, header.Name, exchange.HeaderText(claims.Text(header.Path...)))
	}
	o.AccessTokenHeader.set(x, held.Access)
	o.IDTokenHeader.set(x, held.ID)
	return nil
}

func (h TokenHeader) set(x *exchange.Exchange, token string) {
	if h.Name != "" && token != "" {
		x.Header.Set(h.Name, exchange.HeaderText(h.Prefix+token))
	}
}

func (o *openIDConnect) consumerOf(x *exchange.Exchange, claims openid.Claims) exchange.Consumer {
	if name := claims.Text(o.ConsumerClaim...); name != "" {
		return o.services.Directory.Consumer(x.Namespace(), name, o.ConsumerBy...)
	}
	return nil
}
