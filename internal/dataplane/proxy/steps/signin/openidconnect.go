package signin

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
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/access"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/openid"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineGuard(func(spec *filterspec.OpenIDConnect, site *steps.Site) (pipeline.Guard, error) {
	type providerKey struct {
		filterspec.OpenIDProvider
		verify  bool
		timeout time.Duration
	}
	services := site.Services
	o := &openIDConnect{OpenIDConnect: spec, services: services}
	o.provider = steps.Share(site, providerKey{spec.Source, spec.VerifyTLS, spec.Timeout}, func(ctx context.Context) (*openid.Provider, error) {
		return openid.NewProvider(ctx, spec.Source, services.Backends.HTTP(services.ClientTLS(spec.VerifyTLS), spec.Timeout)), nil
	})
	location := spec.Source.Issuer
	if spec.Source.NoDiscovery {
		location = spec.Source.Keys
	}
	issuer, err := url.Parse(location)
	if err != nil {
		return nil, errors.New("the issuer is not a URL")
	}
	o.challenge = access.Challenge("Bearer", issuer.Hostname())
	if spec.Login != nil {
		client := spec.Source.Issuer + " " + spec.Login.Client.ClientID
		o.sessions, o.logins = newCookieJar[tokens](spec.Login.Session, "tokens "+client), newCookieJar[pendingLogin](spec.Login.Pending, "login "+client)
	}
	check := access.Authenticate(spec.Authentication, site, o)
	return pipeline.GuardFunc(func(x *exchange.Exchange) *message.Response {
		// Even a request that passes unchecked must not bring its own claims.
		for _, header := range spec.ClaimHeaders {
			x.Header.DelAlike(header.Name)
		}
		for _, header := range [...]filterspec.TokenHeader{spec.AccessTokenHeader, spec.IDTokenHeader} {
			if header.Name != "Authorization" {
				x.Header.DelAlike(header.Name)
			}
		}
		return check(x)
	}), nil
})

type openIDConnect struct {
	*filterspec.OpenIDConnect
	services  *steps.Services
	provider  *steps.Ref[*openid.Provider]
	challenge string
	sessions  *cookieJar[tokens]
	logins    *cookieJar[pendingLogin]
}

func (o *openIDConnect) Check(x *exchange.Exchange) *message.Response {
	token := takeBearerToken(o.Bearer, x)
	if token == "" && o.Login == nil {
		return o.unauthorized(x, o.challenge)
	}
	provider, err := o.provider.MustGet(x).Discover()
	if err != nil {
		return o.services.Unexpected(x, "openid-connect", err)
	}
	if token == "" {
		return o.runBrowser(x, provider)
	}
	claims, err := provider.Verify(x.Context, token, o.Expect)
	if err != nil {
		return o.unauthorized(x, access.WithError(o.challenge, "invalid_token"))
	}
	if o.Bearer.Audiences != nil && !claims.MeantFor(o.Bearer.Audiences) {
		return refuseWith(&o.Forbidden, x, http.StatusForbidden, access.WithError(o.challenge, "invalid_token"))
	}
	return o.admit(x, claims, &tokens{Access: token})
}

// takeBearerToken returns the caller's token, or "". b may be nil.
func takeBearerToken(b *filterspec.BearerToken, x *exchange.Exchange) string {
	if b == nil {
		return ""
	}
	if scheme, token, _ := strings.Cut(x.Header.Get("Authorization"), " "); b.InHeader && strings.EqualFold(scheme, "Bearer") {
		if b.Hide {
			x.Header.Del("Authorization")
		}
		return strings.TrimSpace(token)
	}
	const name = "access_token"
	var (
		found []string
		body  payload.BodyFields
	)
	if b.InQuery {
		found = payload.ParseForm(x.Out.Query).Values(name)
	}
	if len(found) == 0 && b.InBody && payload.RequestMedia(x.Header) == payload.FormMedia {
		body, _ = payload.RequestFields(x)
		if body != nil {
			found = body.Values(name)
		}
	}
	if len(found) == 0 && b.Cookie != "" {
		return x.Cookie(b.Cookie)
	} else if len(found) == 0 {
		return ""
	}
	if b.Hide {
		access.HideKey(x, name, body)
	}
	return found[0]
}

func (o *openIDConnect) unauthorized(x *exchange.Exchange, challenge string) *message.Response {
	return refuseWith(&o.Unauthorized, x, http.StatusUnauthorized, challenge)
}

func refuseWith(r *filterspec.Refusal, x *exchange.Exchange, status int, challenge string) *message.Response {
	if r.Location != "" {
		return answer.Redirect(http.StatusFound, r.Location)
	}
	response := answer.Message(x, status, r.Message)
	response.Header.Set("WWW-Authenticate", challenge)
	return response
}

// admit checks claims that are known to be true.
func (o *openIDConnect) admit(x *exchange.Exchange, claims openid.Claims, held *tokens) *message.Response {
	consumer := o.consumerOf(x, claims)
	if !claims.Meet(o.Require) || consumer == nil && len(o.ConsumerClaim) > 0 && !o.ConsumerOptional {
		return refuseWith(&o.Forbidden, x, http.StatusForbidden, access.WithError(o.challenge, "insufficient_scope"))
	}
	subject := claims.Text(o.CredentialClaim...)
	// Callers without a subject must still not share a quota or a cached response.
	credential := &routing.Credential{Type: "openid-connect", ID: subject, Key: o.Source.Issuer + " " + cmp.Or(subject, held.Access)}
	if len(o.GroupsClaim) > 0 {
		credential.Groups = append([]string{}, claims.List(o.GroupsClaim...)...)
		x.Header.SetOrDelete("X-Authenticated-Groups", routing.HeaderText(strings.Join(credential.Groups, ", ")))
	}
	access.Identify(x, consumer, credential, subject)
	for _, header := range o.ClaimHeaders {
		x.Header.SetOrDelete(header.Name, routing.HeaderText(claims.Text(header.Path...)))
	}
	setTokenHeader(o.AccessTokenHeader, x, held.Access)
	setTokenHeader(o.IDTokenHeader, x, held.ID)
	return nil
}

func setTokenHeader(h filterspec.TokenHeader, x *exchange.Exchange, token string) {
	if h.Name != "" && token != "" {
		x.Header.Set(h.Name, routing.HeaderText(h.Prefix+token))
	}
}

func (o *openIDConnect) consumerOf(x *exchange.Exchange, claims openid.Claims) exchange.Consumer {
	if name := claims.Text(o.ConsumerClaim...); name != "" {
		return o.services.Directory.Consumer(x.Namespace(), name, o.ConsumerBy...)
	}
	return nil
}
