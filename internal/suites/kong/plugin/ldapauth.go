package plugin

import (
	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(ldapAuth, routing.PluginKind{Name: "ldap-auth", Priority: 1200, Guard: true, RouteOnly: true})

func ldapAuth(s *settings) routing.Filter {
	f := &filterspec.LDAPAuth{
		Authentication: filterspec.Authentication{Anonymous: s.text("anonymous", "")},
		Address:        s.address("ldap_host", s.text("ldap_host", ""), "ldap_port", 389),
		TLS:            s.flag("ldaps", false), StartTLS: s.flag("start_tls", false), Verify: s.flag("verify_ldap_host", false),
		Attribute: s.required("attribute", s.text("attribute", "")), BaseDN: s.required("base_dn", s.text("base_dn", "")),
		CacheFor: s.seconds("cache_ttl", 60), Timeout: s.timeout("timeout", 10_000),
		Scheme: s.text("header_type", "ldap"), Realm: s.text("realm", ""), Hide: s.flag("hide_credentials", false),
	}
	s.timeout("keepalive", 60_000)
	if f.TLS && f.StartTLS {
		s.fault("start_tls", "cannot be used with ldaps")
	}
	if !httpguts.ValidHeaderFieldName(f.Scheme) {
		s.fault("header_type", "must be one word")
	}
	return f
}
