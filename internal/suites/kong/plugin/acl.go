package plugin

import (
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(acl, routing.PluginKind{Name: "acl", Priority: 950, Guard: true, RouteOnly: true})

func acl(s *settings) routing.Filter {
	f := &filterspec.ACL{Allow: s.list("allow"), Deny: s.list("deny"), HideGroups: s.flag("hide_groups_header", false)}
	f.PreferVouched = s.flag("always_use_authenticated_groups", false)
	f.ConsumerGroups = s.flag("include_consumer_groups", false)
	if (len(f.Allow) > 0) == (len(f.Deny) > 0) {
		s.fault("allow", "or config.deny must have entries, but not both")
	}
	return f
}
