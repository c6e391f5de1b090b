package plugin

import (
	"net/http"
	"net/netip"

	"github.com/signalbox-dev/signalbox/internal/cidr"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(ipRestriction, routing.PluginKind{Name: "ip-restriction", Priority: 990, Guard: true, Streams: true})

func ipRestriction(s *settings) routing.Filter {
	prefixes := func(name string) (list []netip.Prefix) {
		s.each(name, s.list(name), "an IP address or a CIDR", func(text string) bool {
			prefix, err := cidr.Parse(text)
			list = append(list, prefix)
			return err == nil
		})
		return list
	}
	f := &filterspec.AddressList{
		Allow: prefixes("allow"), Deny: prefixes("deny"), Status: s.status("status", http.StatusForbidden),
		Message: routing.Template{{Text: "IP address not allowed: "}, {Variable: routing.VarClientAddress}},
	}
	if message := s.text("message", ""); message != "" {
		f.Message = routing.Text(message)
	}
	if len(f.Allow)+len(f.Deny) == 0 {
		s.fault("allow", "or config.deny must have an entry")
	}
	return f
}
