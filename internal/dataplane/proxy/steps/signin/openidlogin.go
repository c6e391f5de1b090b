package signin

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/access"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/openid"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/htpasswd"
)

// tokens are what a session holds.
type tokens struct {
	Access  string `json:"a"`
	ID      string `json:"i"`
	Refresh string `json:"r,omitempty"`
	Scope   string `json:"s"`
	// Expires is in Unix seconds.
	Expires int64 `json:"e"`
}

// claims has the access token's where both have one.
func (t *tokens) claims() openid.Claims {
	claims := openid.Claims{"scope": t.Scope}
	maps.Copy(claims, openid.ClaimsOf(t.ID))
	maps.Copy(claims, openid.ClaimsOf(t.Access))
	return claims
}

type pendingLogin struct{ State, Nonce, Verifier, RedirectURL, Target string }

func (o *openIDConnect) client(provider *openid.Discovered, redirectURL string) *oauth2.Config {
	client := o.Login.Client
	client.RedirectURL = redirectURL
	client.Endpoint.AuthURL, client.Endpoint.TokenURL = cmp.Or(client.Endpoint.AuthURL, provider.Authorization), cmp.Or(client.Endpoint.TokenURL, provider.Token)
	return &client
}

func (o *openIDConnect) runBrowser(x *exchange.Exchange, provider *openid.Discovered) *message.Response {
	query := payload.ParseForm(x.Out.Query)
	state := query.Values("state")
	returning := len(state) == 1 && len(query.Values("code"))+len(query.Values("error")) > 0
	if returning {
		if pending := o.loginJar(state[0]).open(x); pending != nil && htpasswd.Equal(pending.Data.State, state[0]) {
			return o.finishLogin(x, provider, &pending.Data, query)
		}
	}
	current := o.sessions.open(x)
	switch {
	case current != nil && asksToLogOut(&o.Login.Logout, x):
		return o.logOut(x, provider, &current.Data)
	case current != nil && o.keepAlive(x, provider, current):
		o.hideCookies(x)
		return o.admit(x, current.Data.claims(), &current.Data)
	case returning || !o.Login.Start:
		// A browser that keeps no cookies would otherwise go round for ever.
		return o.unauthorized(x, o.challenge)
	default:
		return o.startLogin(x, provider)
	}
}

// maxLoginTarget keeps a login's cookie small. A longer target loses its query.
const maxLoginTarget = 1 << 10

func (o *openIDConnect) startLogin(x *exchange.Exchange, provider *openid.Discovered) *message.Response {
	pending := pendingLogin{
		State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Target: x.RawPath,
		RedirectURL: cmp.Or(o.Login.Client.RedirectURL, x.Scheme+"://"+x.Authority+x.RawPath),
	}
	if len(x.RequestURI) <= maxLoginTarget {
		pending.Target = steps.WithQuery(x.RawPath, x.RawQuery)
	}
	var options []oauth2.AuthCodeOption
	for name := range o.Login.Params {
		options = append(options, oauth2.SetAuthURLParam(name, o.Login.Params.Get(name)))
	}
	options = append(options, oauth2.SetAuthURLParam("nonce", pending.Nonce), oauth2.S256ChallengeOption(pending.Verifier))
	cookies, err := o.loginJar(pending.State).seal(x, newSession(pending, x.Started))
	if err != nil {
		return answer.Error(x, http.StatusRequestURITooLong)
	}
	cookies = append(cookies, o.clearOldLogins(x)...)
	return privateRedirect(o.client(provider, pending.RedirectURL).AuthCodeURL(pending.State, options...), cookies)
}

func privateRedirect(location string, cookies []string) *message.Response {
	response := answer.Redirect(http.StatusFound, routing.EscapeURL(location))
	response.Header.Set("Cache-Control", "no-store")
	addCookies(response, cookies)
	return response
}

func (o *openIDConnect) finishLogin(x *exchange.Exchange, provider *openid.Discovered, pending *pendingLogin, query *payload.FormFields) *message.Response {
	setCookies(x, o.loginJar(pending.State).clear(x))
	code := query.Values("code")
	if len(code) != 1 {
		return o.unauthorized(x, o.challenge)
	}
	held := tokens{Scope: strings.Join(o.Login.Client.Scopes, " ")}
	issued, err := o.provider.MustGet(x).Exchange(x.Context, o.client(provider, pending.RedirectURL), code[0], pending.Verifier)
	if err == nil {
		err = o.accept(x, provider, issued, &held)
	}
	if err == nil && !htpasswd.Equal(openid.ClaimsOf(held.ID).Text("nonce"), pending.Nonce) {
		err = errors.New("the ID token is not that of this login")
	}
	if err != nil {
		o.logFailure(x, err)
		return o.unauthorized(x, access.WithError(o.challenge, "invalid_token"))
	}
	if refusal := o.admit(x, held.claims(), &held); refusal != nil {
		return refusal
	}
	cookies, err := o.sessions.seal(x, newSession(held, x.Started))
	if err != nil {
		return o.services.Unexpected(x, "openid-connect", err)
	}
	path, firstQuery, _ := strings.Cut(pending.Target, "?")
	// The backend has no page at a redirect_uri that only the provider knows.
	if o.Login.Redirect || path != x.RawPath {
		return privateRedirect(cmp.Or(o.Login.AfterLogin, x.Scheme+"://"+x.Authority+pending.Target), cookies)
	}
	setCookies(x, cookies)
	o.hideCookies(x)
	x.Out.Query = firstQuery
	return nil
}

// logFailure leaves out the provider's answer, which may hold tokens.
func (o *openIDConnect) logFailure(x *exchange.Exchange, err error) {
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		err = fmt.Errorf("the token endpoint answered %d %.50q", refused.Response.StatusCode, refused.ErrorCode)
	}
	o.services.Backends.LogDependencyFailure(x, "openid-connect", err)
}

// accept takes what the token endpoint has issued. A refresh may leave out what has not changed.
func (o *openIDConnect) accept(x *exchange.Exchange, provider *openid.Discovered, issued *oauth2.Token, held *tokens) error {
	expires := issued.Expiry
	if id, _ := issued.Extra("id_token").(string); id != "" || held.ID == "" {
		want := o.Expect
		want.Client = o.Login.Client.ClientID
		claims, err := provider.Verify(x.Context, id, want)
		if err != nil {
			return err
		}
		if held.ID != "" && claims.Text("sub") != openid.ClaimsOf(held.ID).Text("sub") {
			return errors.New("the refreshed ID token is another user's")
		}
		if end, _ := strconv.ParseFloat(claims.Text("exp"), 64); expires.IsZero() {
			expires = time.Unix(int64(end), 0)
		}
		held.ID = id
	}
	scope, _ := issued.Extra("scope").(string)
	held.Access, held.Refresh, held.Scope = issued.AccessToken, cmp.Or(issued.RefreshToken, held.Refresh), cmp.Or(scope, held.Scope)
	held.Expires = cmp.Or(expires, x.Started.Add(time.Minute)).Unix()
	return nil
}

// keepAlive reports whether the session's tokens are, or have been made, valid.
func (o *openIDConnect) keepAlive(x *exchange.Exchange, provider *openid.Discovered, current *session[tokens]) bool {
	changed, held := o.sessions.touch(current, x.Started), &current.Data
	if x.Started.Add(-o.Expect.Leeway).Unix() >= held.Expires {
		if !o.Login.Refresh || held.Refresh == "" {
			return false
		}
		issued, err := o.provider.MustGet(x).Refresh(o.client(provider, ""), held.Refresh)
		if err == nil {
			err = o.accept(x, provider, issued, held)
		}
		changed = true
		if err != nil {
			o.logFailure(x, err)
			return false
		}
	}
	if !changed {
		return true
	}
	cookies, err := o.sessions.seal(x, current)
	setCookies(x, cookies)
	return err == nil
}

func (o *openIDConnect) logOut(x *exchange.Exchange, provider *openid.Discovered, held *tokens) *message.Response {
	location := o.Login.AfterLogout
	if endpoint := cmp.Or(o.Login.EndSession, provider.EndSession); endpoint != "" {
		query := url.Values{"id_token_hint": {held.ID}, "client_id": {o.Login.Client.ClientID}}
		if location != "" {
			query.Set("post_logout_redirect_uri", location)
		}
		location = steps.WithQuery(endpoint, query.Encode())
	}
	if location != "" {
		return privateRedirect(location, o.sessions.clear(x))
	}
	setCookies(x, o.sessions.clear(x))
	return answer.New(http.StatusOK, "", nil)
}
