package plugin

import (
	"iter"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(openIDConnect, routing.PluginKind{Name: "openid-connect", Priority: 1050, Guard: true, RouteOnly: true})

var (
	servedMethods = []string{"authorization_code", "bearer", "session"}
	otherMethods  = []string{"password", "client_credentials", "introspection", "userinfo", "kong_oauth2", "refresh_token"}
)

func openIDConnect(s *settings) routing.Filter {
	issuer := s.serverURL("issuer", s.referable("issuer", "", anyURL)).String()
	f := &filterspec.OpenIDConnect{
		Authentication: s.authentication(), VerifyTLS: s.flag("ssl_verify", true), Timeout: s.timeout("timeout", 10_000),
		Source: filterspec.OpenIDProvider{
			Issuer: strings.TrimSuffix(issuer, "/.well-known/openid-configuration"), Keys: optionalURL(s, "jwks_endpoint"),
			KeepFor: max(s.seconds("cache_ttl", 3600), time.Second), RefetchEvery: s.seconds("rediscovery_lifetime", 30),
		},
		Expect:          filterspec.TokenExpectations{Issuers: s.list("issuers_allowed"), Leeway: s.seconds("leeway", 0)},
		CredentialClaim: s.list("credential_claim", "sub"), GroupsClaim: s.list("authenticated_groups_claim"), ConsumerClaim: s.list("consumer_claim"),
		ConsumerBy: s.listOf("consumer_by", []string{"id", "username", "custom_id"}, "username", "custom_id"), ConsumerOptional: s.flag("consumer_optional", false),
		AccessTokenHeader: tokenHeader(s, "upstream_access_token_header", "authorization:bearer"), IDTokenHeader: tokenHeader(s, "upstream_id_token_header", ""),
		ClaimHeaders: claimHeaders(s),
		Unauthorized: filterspec.Refusal{Message: s.text("unauthorized_error_message", "Unauthorized"), Location: firstURL(s, "unauthorized_redirect_uri")},
		Forbidden:    filterspec.Refusal{Message: s.text("forbidden_error_message", "Forbidden"), Location: firstURL(s, "forbidden_redirect_uri")},
	}
	for _, c := range [...]struct{ field, claim string }{{"scopes", "scope"}, {"audience", "aud"}, {"groups", "groups"}, {"roles", "roles"}} {
		r := filterspec.ClaimRequirement{Path: s.list(c.field+"_claim", c.claim), AnyOf: s.list(c.field + "_required")}
		s.each(c.field+"_required", r.AnyOf, "more than spaces", func(words string) bool { return strings.TrimSpace(words) != "" })
		if len(r.AnyOf) > 0 {
			f.Require = append(f.Require, r)
		}
	}
	// These tune caches and error texts that the proxy does not have.
	s.ignore("cache_tokens", "cache_tokens_salt", "cache_introspection", "cache_user_info", "cache_token_exchange", "display_errors", "keepalive", "preserve_query_args")
	readMethods(s, f)
	return f
}

func readMethods(s *settings, f *filterspec.OpenIDConnect) {
	methods := s.listOf("auth_methods", slices.Concat(servedMethods, otherMethods), servedMethods...)
	places := s.listOf("bearer_token_param_type", []string{"header", "query", "body", "cookie"}, "header", "query", "body")
	bearer := &filterspec.BearerToken{
		InHeader: slices.Contains(places, "header"), InQuery: slices.Contains(places, "query"), InBody: slices.Contains(places, "body"),
		Cookie: s.text("bearer_token_cookie_name", ""), Hide: s.flag("hide_credentials", false),
	}
	if slices.Contains(methods, "bearer") {
		f.Bearer = bearer
	}
	browser := login(s, f.Source.Issuer)
	browser.Start = slices.Contains(methods, "authorization_code")
	switch {
	case browser.Client.ClientID == "" && browser.Start && s.has("auth_methods"):
		s.fault("client_id", "must be set for authorization_code")
	case browser.Client.ClientID == "" || !browser.Start && !slices.Contains(methods, "session"):
	case browser.Session.Secret == "":
		s.fault("session_secret", "must be set where there is no client_secret")
	default:
		f.Login = browser
	}
	if f.Bearer != nil && len(s.list("audience_required")) == 0 {
		f.Bearer.Audiences = ownAudiences(s)
	}
	if f.Bearer == nil && f.Login == nil {
		s.fault("auth_methods", "must have bearer or authorization_code")
	} else if slices.ContainsFunc(methods, func(method string) bool { return slices.Contains(otherMethods, method) }) {
		s.warn("auth_methods", "has entries other than bearer, authorization_code and session, which admit nobody")
	}
}

// ownAudiences are the names that the provider knows this application by. Without one, any application's token would do.
func ownAudiences(s *settings) []string {
	audiences := slices.Clone(s.list("audience"))
	for _, client := range s.list("client_id") {
		audiences = append(audiences, s.resolve("client_id", client, anyText))
	}
	if len(audiences) == 0 {
		s.fault("audience_required", "must be set where there is no client_id, or a token that was made for another application would be admitted")
	}
	return audiences
}

func login(s *settings, issuer string) *filterspec.Login {
	styles := map[string]oauth2.AuthStyle{"client_secret_basic": oauth2.AuthStyleInHeader, "client_secret_post": oauth2.AuthStyleInParams, "none": oauth2.AuthStyleInParams}
	l := &filterspec.Login{
		Client: oauth2.Config{
			ClientID: firstReferable(s, "client_id"), ClientSecret: firstReferable(s, "client_secret"), Scopes: s.list("scopes", "openid"), RedirectURL: firstURL(s, "redirect_uri"),
			Endpoint: oauth2.Endpoint{AuthURL: optionalURL(s, "authorization_endpoint"), TokenURL: optionalURL(s, "token_endpoint"), AuthStyle: oauth2.AuthStyleInHeader},
		},
		Params: url.Values{}, Refresh: s.flag("refresh_tokens", true),
		Redirect: s.oneOf("login_action", "upstream", "redirect") == "redirect", AfterLogin: firstURL(s, "login_redirect_uri"),
		Logout: logout(s, ""), EndSession: optionalURL(s, "end_session_endpoint"), AfterLogout: firstURL(s, "logout_redirect_uri"),
	}
	l.Logout.PathSuffix = s.text("logout_uri_suffix", "")
	if !l.Redirect {
		l.AfterLogin = ""
	}
	if style := s.listOf("client_auth", slices.Sorted(maps.Keys(styles))); len(style) > 0 {
		l.Client.Endpoint.AuthStyle = styles[style[0]]
	} else if l.Client.ClientSecret == "" {
		l.Client.Endpoint.AuthStyle = styles["none"]
	}
	if !slices.Contains(l.Client.Scopes, "openid") {
		l.Client.Scopes = append([]string{"openid"}, l.Client.Scopes...)
	}
	if audience := s.list("audience"); len(audience) > 0 {
		l.Params.Set("audience", strings.Join(audience, " "))
	}
	for name, value := range pairs(s, "authorization_query_args_names", "authorization_query_args_values") {
		l.Params.Set(name, value)
	}
	s.oneOf("response_mode", "query")
	s.flag("require_proof_key_for_code_exchange", true)
	loginCookies(s, l, issuer)
	return l
}

func loginCookies(s *settings, l *filterspec.Login, issuer string) {
	l.Session = sessionCookie(s, "session_", "Lax")
	l.Session.SecureAsRequest = !s.has("session_cookie_secure")
	// Every replica must come to the same secret.
	if l.Session.Secret == "" && l.Client.ClientSecret != "" {
		l.Session.Secret = issuer + " " + l.Client.ClientSecret
	}
	l.Pending = filterspec.SessionCookie{
		Cookie: cookie(s, "authorization_cookie_", "authorization", "Lax"), SecureAsRequest: !s.has("authorization_cookie_secure"),
		Secret: l.Session.Secret, Rolling: s.seconds("authorization_rolling_timeout", 600), Persistent: true,
	}
}

// firstReferable reads a list of clients, of which a request cannot choose another than the first.
func firstReferable(s *settings, name string) string {
	list := s.list(name)
	if len(list) == 0 {
		return ""
	} else if len(list) > 1 {
		s.warn(name, "has several entries, of which only the first is used")
	}
	return s.resolve(name, list[0], anyText)
}

func firstURL(s *settings, name string) string {
	if list := s.list(name); len(list) > 0 {
		return s.url(name, list[0]).String()
	}
	return ""
}

func optionalURL(s *settings, name string) string {
	if text := s.text(name, ""); text != "" {
		return s.url(name, text).String()
	}
	return ""
}

// pairs yields the entries of two lists that go together.
func pairs(s *settings, first, second string) iter.Seq2[string, string] {
	keys := s.list(first)
	values := s.list(second)
	if len(keys) != len(values) {
		s.fault(second, "must have as many entries as config.%s", first)
	}
	return func(yield func(string, string) bool) {
		for i := range min(len(keys), len(values)) {
			if !yield(keys[i], values[i]) {
				return
			}
		}
	}
}

func claimHeaders(s *settings) (headers []filterspec.ClaimHeader) {
	s.headerNames("upstream_headers_names")
	for name, claim := range pairs(s, "upstream_headers_names", "upstream_headers_claims") {
		headers = append(headers, filterspec.ClaimHeader{Name: name, Path: []string{claim}})
	}
	for _, entry := range s.objects("upstream_headers") {
		headers = append(headers, filterspec.ClaimHeader{Name: entry.required("header", entry.headerName("header", "")), Path: entry.list("path")})
	}
	if slices.ContainsFunc(headers, func(h filterspec.ClaimHeader) bool {
		return routing.IsFraming(h.Name) || strings.EqualFold(h.Name, "Host")
	}) {
		s.fault("upstream_headers_names", "cannot have Host, or a header that frames the request")
	}
	return headers
}

func tokenHeader(s *settings, field, standard string) filterspec.TokenHeader {
	if string(s.fields[field]) == "null" {
		standard = ""
	}
	if strings.EqualFold(s.text(field, standard), "authorization:bearer") {
		return filterspec.TokenHeader{Name: "Authorization", Prefix: "Bearer "}
	}
	return filterspec.TokenHeader{Name: s.headerName(field, standard)}
}
