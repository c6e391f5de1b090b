package plugin

import (
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(basicAuth, routing.PluginKind{Name: "basic-auth", Priority: 1100, Guard: true, RouteOnly: true})

func basicAuth(s *settings) routing.Filter {
	return &filterspec.BasicAuth{
		Realm: s.text("realm", "service"), Consumers: &filterspec.Authentication{Anonymous: s.text("anonymous", "")},
		ProxyAuthorization: true, KeepCredentials: !s.flag("hide_credentials", false), Message: routing.Text("Unauthorized"),
	}
}
