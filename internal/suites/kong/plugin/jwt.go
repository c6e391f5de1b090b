package plugin

import (
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(jwtAuth, routing.PluginKind{Name: "jwt", Priority: 1450, Guard: true, RouteOnly: true})

const maxExpiration = 365 * 24 * 60 * 60

func jwtAuth(s *settings) routing.Filter {
	f := &filterspec.JWT{
		Authentication: s.authentication(), Realm: s.text("realm", ""),
		Headers: s.headerNames("header_names", "authorization"), Params: s.list("uri_param_names", "jwt"), Cookies: s.list("cookie_names"),
		Claims: s.listOf("claims_to_verify", []string{"exp", "nbf"}), KeyClaim: s.text("key_claim_name", "iss"),
		MaxExpiration: s.number("maximum_expiration", 0, 0, maxExpiration), Base64Secret: s.flag("secret_is_base64", false),
	}
	if f.MaxExpiration > 0 && !slices.Contains(f.Claims, "exp") {
		s.fault("claims_to_verify", "must hold exp when maximum_expiration is set")
	}
	return f
}
