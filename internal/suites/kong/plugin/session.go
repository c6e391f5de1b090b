package plugin

import (
	"crypto/rand"
	"net/http"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(session, routing.PluginKind{Name: "session", Priority: 1900, RouteOnly: true})

// ownSecret is for sessions that are given none. It ends with the process.
var ownSecret = sync.OnceValue(rand.Text)

func session(s *settings) routing.Filter {
	for name, older := range map[string]string{
		"rolling_timeout": "cookie_lifetime", "idling_timeout": "cookie_idletime", "cookie_same_site": "cookie_samesite",
		"cookie_http_only": "cookie_httponly", "remember": "cookie_persistent",
	} {
		s.inherit(name, s, older)
	}
	s.ignore("stale_ttl", "cookie_discard", "cookie_renew", "store_metadata")
	f := &filterspec.Session{
		Cookie:         sessionCookie(s, "", "Strict"),
		RequestHeaders: s.listOf("request_headers", filterspec.SessionFacts), ResponseHeaders: s.listOf("response_headers", filterspec.SessionFacts),
		HashSubject: s.flag("hash_subject", false), Logout: logout(s, "session_logout"),
	}
	if !s.flag("read_body_for_logout", false) {
		f.Logout.BodyField = ""
	}
	if f.Cookie.Secret == "" {
		f.Cookie.Secret = ownSecret() + s.ref
		s.warn("secret", "is not set, so a session works on one replica only, until that restarts")
	}
	remember := f.Cookie
	remember.Cookie.Name = s.cookieName("remember_cookie_name", "remember")
	remember.Persistent = true
	remember.Idling = 0
	remember.Rolling = s.seconds("remember_rolling_timeout", 604_800)
	remember.Absolute = s.seconds("remember_absolute_timeout", 2_592_000)
	if s.flag("remember", false) {
		f.Remember = &remember
	}
	return f
}

// sessionCookie reads the fields that the session and openid-connect plugins share, the second under a prefix.
func sessionCookie(s *settings, prefix, sameSite string) filterspec.SessionCookie {
	if s.text(prefix+"storage", "cookie") != "cookie" {
		s.fault(prefix+"storage", "must be cookie, since the proxy has no database")
	}
	return filterspec.SessionCookie{
		Cookie: cookie(s, prefix+"cookie_", "session", sameSite),
		Secret: s.referable(prefix+"secret", "", anyText), Audience: s.text(prefix+"audience", "default"),
		Idling: s.seconds(prefix+"idling_timeout", 900), Rolling: s.seconds(prefix+"rolling_timeout", 3600), Absolute: s.seconds(prefix+"absolute_timeout", 86_400),
	}
}

var sameSites = map[string]http.SameSite{
	"Strict": http.SameSiteStrictMode, "Lax": http.SameSiteLaxMode, "off": http.SameSiteLaxMode, "None": http.SameSiteNoneMode, "Default": http.SameSiteDefaultMode,
}

func cookie(s *settings, prefix, name, sameSite string) http.Cookie {
	mode, known := sameSites[s.text(prefix+"same_site", sameSite)]
	if !known {
		s.fault(prefix+"same_site", "must be one of Strict, Lax, None, Default")
	}
	return http.Cookie{
		Name: s.cookieName(prefix+"name", name), Path: s.text(prefix+"path", "/"), Domain: s.text(prefix+"domain", ""),
		SameSite: mode, HttpOnly: s.flag(prefix+"http_only", true), Secure: s.flag(prefix+"secure", true),
	}
}

func (s *settings) cookieName(field, standard string) string {
	name := s.text(field, standard)
	if !httpguts.ValidHeaderFieldName(name) {
		s.fault(field, "must be a cookie's name")
	}
	return name
}

func logout(s *settings, argument string) filterspec.Logout {
	return filterspec.Logout{
		Methods:    s.listOf("logout_methods", []string{http.MethodGet, http.MethodPost, http.MethodDelete}, http.MethodPost, http.MethodDelete),
		QueryParam: s.text("logout_query_arg", argument), BodyField: s.text("logout_post_arg", argument),
	}
}
