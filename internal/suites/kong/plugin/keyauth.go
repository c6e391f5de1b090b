package plugin

import (
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(keyAuth, routing.PluginKind{Name: "key-auth", Priority: 1250, Guard: true, RouteOnly: true})

func keyAuth(s *settings) routing.Filter {
	return &filterspec.KeyAuth{
		Authentication: s.authentication(), Names: s.headerNames("key_names", "apikey"), Realm: s.text("realm", ""), Hide: s.flag("hide_credentials", false),
		InHeader: s.flag("key_in_header", true), InQuery: s.flag("key_in_query", true), InBody: s.flag("key_in_body", false),
	}
}
