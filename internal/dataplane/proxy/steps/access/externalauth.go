package access

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/caching"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/forwarded"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/limit"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/scripting"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineGuard(newExternalAuth)

type externalAuth struct {
	*filterspec.ExternalAuth
	services  *steps.Services
	responses *steps.Ref[*budget.Cache[limit.Key, *authResponse]]
}

// authResponse is the part of an authentication server's answer that matters.
type authResponse struct {
	status int
	header *message.Header
	// expires is zero for an answer that is not to be kept.
	expires time.Time
	// vary names the request's headers that the answer depends on, and variant stands for their values.
	vary    []string
	variant limit.Key
}

func newExternalAuth(spec *filterspec.ExternalAuth, site *steps.Site) (pipeline.Guard, error) {
	if steps.ClientChoosesHost(spec.URL, site.Route) {
		return nil, steps.ErrClientChoosesHost
	}
	return &externalAuth{spec, site.Services, steps.ShareCache[limit.Key, *authResponse](site)}, nil
}

func (a *externalAuth) dropForged(x *exchange.Exchange) {
	for _, name := range a.ResponseHeaders {
		x.Header.DelAlike(name)
	}
}

func (a *externalAuth) Check(x *exchange.Exchange) *message.Response {
	for i := range a.Before {
		scripting.Assign(x, &a.Before[i])
	}
	v, err := a.decide(x)
	if err != nil {
		a.services.DependencyFailed(x, "external authentication", err)
		return answer.Error(x, http.StatusInternalServerError)
	}
	if len(a.Assign) > 0 {
		x.Upstream = &message.Response{StatusCode: v.status, Header: v.header}
		for i := range a.Assign {
			scripting.Assign(x, &a.Assign[i])
		}
		x.Upstream = nil
	}
	if cookies := v.header.Values("Set-Cookie"); len(cookies) > 0 && a.Subrequest != filterspec.BareSubrequest {
		x.OnResponse(func(response *message.Response) {
			if a.AlwaysSetCookie || response.StatusCode < http.StatusBadRequest {
				response.Header.SetValues("Set-Cookie", slices.Concat(response.Header.Values("Set-Cookie"), cookies))
			}
		})
	}
	switch {
	case v.status/100 == 2:
		x.IdentifyByHeaders()
		a.dropForged(x)
		for _, name := range a.ResponseHeaders {
			for _, value := range v.header.Values(name) {
				x.Header.Add(name, value)
			}
		}
		return nil
	case v.status == http.StatusUnauthorized || v.status == http.StatusForbidden:
		response := answer.Error(x, v.status)
		if v.status == http.StatusUnauthorized {
			response.Header.SetValues("Www-Authenticate", v.header.Values("Www-Authenticate"))
		}
		return a.offerSignIn(x, response)
	default:
		a.services.DependencyFailed(x, "external authentication", fmt.Errorf("the server answered %d", v.status))
		return answer.Error(x, http.StatusInternalServerError)
	}
}

// offerSignIn turns a 401 into the redirect to the sign-in page, if there is one.
func (a *externalAuth) offerSignIn(x *exchange.Exchange, refusal *message.Response) *message.Response {
	if refusal.StatusCode != http.StatusUnauthorized || len(a.SignIn) == 0 {
		return refusal
	}
	response := answer.Redirect(http.StatusFound, steps.AbsoluteURL(x, a.signIn(x)))
	response.Header.SetValues("Www-Authenticate", refusal.Header.Values("Www-Authenticate"))
	return response
}

func (a *externalAuth) signIn(x *exchange.Exchange) string {
	location, param := a.SignIn.ExpandURL(&x.Values), cmp.Or(a.SignInParam, "rd")
	if strings.Contains(location, "?"+param+"=") || strings.Contains(location, "&"+param+"=") {
		return location
	}
	origin := x.Scheme + "://" + x.Authority
	return steps.WithQuery(location, param+"="+origin+url.QueryEscape(x.URL()[len(origin):]))
}

// decide caches no answer under an empty key, which every client would share.
func (a *externalAuth) decide(x *exchange.Exchange) (*authResponse, error) {
	target, own := a.URL.ExpandURL(&x.Values), a.CacheKey.Expand(&x.Values)
	if own == "" {
		return a.ask(x, target)
	}
	key := limit.KeyOf([...]string{a.ID, x.Host, x.Matched.Value, target, strings.Join(a.ResponseHeaders, ","), own})
	if v, ok := a.responses.MustGet(x).Get(key); ok && time.Now().Before(v.expires) && (len(v.vary) == 0 || v.variant == caching.VariantOf(a.questionHeader(x), v.vary)) {
		return v, nil
	}
	v, err := a.ask(x, target)
	if err == nil && !v.expires.IsZero() {
		a.responses.MustGet(x).Add(x.Namespace(), key, v)
	}
	return v, err
}

func (a *externalAuth) questionHeader(x *exchange.Exchange) *message.Header {
	header := x.Header.Clone()
	for _, name := range [...]string{"Connection", "Upgrade", "Expect"} {
		header.Del(name)
	}
	set := func(name, value string) {
		header.DelAlike(name)
		header.SetOrDelete(name, value)
	}
	switch a.Subrequest {
	case filterspec.ForwardedSubrequest:
	case filterspec.BareSubrequest:
		forwarded.AsClientSent(x, header)
	case filterspec.IngressNginxSubrequest:
		forwarded.AsClientSent(x, header, "X-Real-Ip", "X-Forwarded-For")
		set("X-Forwarded-Proto", "")
		set("X-Sent-From", "nginx-ingress-controller")
		if a.Method != "" {
			set("X-Scheme", x.Scheme)
		}
	}
	if a.Subrequest != filterspec.BareSubrequest {
		returnTo := x.RequestURI
		if len(a.RequestRedirect) > 0 {
			returnTo = a.RequestRedirect.Expand(&x.Values)
		}
		set("X-Original-Uri", x.SentTarget())
		set("X-Original-Url", x.URL())
		set("X-Original-Method", x.Method)
		set("X-Auth-Request-Redirect", returnTo)
	}
	for _, rule := range a.Headers {
		steps.SetHeader(x, header, rule)
	}
	return header
}

func (a *externalAuth) ask(x *exchange.Exchange, target string) (*authResponse, error) {
	parsed, err := url.Parse(target)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("the URL is not an http or https one")
	}
	// A client's path in the URL must not lead to another page of the server, which might answer 200 to anyone.
	path := cmp.Or(parsed.EscapedPath(), "/")
	if _, resolved, err := routing.CleanPath(path); err != nil || resolved != path {
		return nil, errors.New("the URL has a dot segment")
	}
	var secure *upstream.TLS
	port := "80"
	if parsed.Scheme == "https" {
		secure, port = a.services.AuthTLS, "443"
	}
	address := net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), port))

	request := &exchange.Request{
		Method: cmp.Or(a.Method, http.MethodGet), Host: parsed.Host, Path: path, Query: parsed.RawQuery, Header: a.questionHeader(x),
	}
	if a.Subrequest == filterspec.IngressNginxSubrequest {
		request.Host = strings.TrimSuffix(parsed.Host, ":"+parsed.Port())
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
		request.Header.Del("Host")
	}
	x.MarkRound(request.Header)
	response, err := a.services.Backends.Ask(x.Context, request, address, secure)
	if err != nil {
		return nil, err
	}
	// A short body is read so that the connection can be used again.
	if response.ContentLength >= 0 {
		_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
	}
	_ = response.Body.Close()
	v := &authResponse{status: response.StatusCode, header: a.keptOf(response.Header)}
	if len(a.CacheKey) > 0 {
		v.allowCaching(request.Header, response.Header, cmp.Or(a.CacheFor[v.status], a.CacheFor[0]), time.Now())
	}
	return v, nil
}

// keptOf copies the fields that are of use, so that a cached answer holds no more than those.
func (a *externalAuth) keptOf(header *message.Header) *message.Header {
	var kept message.Header
	for _, f := range header.Fields() {
		if len(a.Assign) > 0 || f.Is("Set-Cookie") || f.Is("Www-Authenticate") || slices.ContainsFunc(a.ResponseHeaders, f.Is) {
			kept.AddField(f)
		}
	}
	return kept.Clone()
}
